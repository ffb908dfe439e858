import fc from 'fast-check';
import { LineBuffer } from '../../../components/launcher/line-buffer';

const SEEDED = { seed: 1414, numRuns: 500 };

test('however a stream is cut, its bytes come out unchanged and in whole lines', () => {
  fc.assert(
    fc.property(fc.array(fc.string({ unit: fc.constantFrom('a', 'é', '\n') })), (pieces) => {
      const delivered = [];
      const lines = new LineBuffer((bytes) => delivered.push(bytes.toString()));
      for (const piece of pieces) lines.push(Buffer.from(piece));
      expect(delivered.every((run) => run.endsWith('\n'))).toBe(true);
      lines.flush();
      expect(delivered.join('')).toBe(pieces.join(''));
    }),
    SEEDED,
  );
});
