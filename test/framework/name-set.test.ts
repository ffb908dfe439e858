import fc from 'fast-check';
import { NameSet } from '../../framework/name-set';

it('holds exactly the names that were added', () => {
  const piece = fc.oneof(fc.constantFrom('/dup', '/split', ':', '0', '00', '1234567890'), fc.nat(70).map(String));
  const names = fc.array(
    fc.array(piece, { maxLength: 4 }).map((pieces) => pieces.join('')),
    { size: 'large' },
  );
  fc.assert(
    fc.property(names, names, (added, others) => {
      const set = new NameSet();
      for (const name of added) set.add(name);
      const all = [...added, ...others];
      expect(all.map((name) => set.has(name))).toEqual(all.map((name) => added.includes(name)));
    }),
    { seed: 1, numRuns: 200 },
  );
});
