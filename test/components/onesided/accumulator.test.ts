import { closeSync, readFileSync } from 'node:fs';
import { Reducers } from '../../../components/collectives/base/reducers';
import { Accumulators } from '../../../components/onesided/accumulator';
import { ELEMENT_ARRAYS } from '../../../framework/contracts/memory';
import { HostPayload } from '../../../framework/memory/host-payload';
import { createMemoryFile, mapShared } from '../../../framework/platform/mapping';

const PART_BYTES = 128 * 1024;
const reducers = new Reducers(null);
const payloadOf = ({ buffer, byteOffset, byteLength }) =>
  new HostPayload(null, new Uint8Array(buffer), byteOffset, byteLength);
const mappingsOfPart = () => readFileSync('/proc/self/maps', 'latin1').split('memfd:part').length - 1;

const file = createMemoryFile('part', PART_BYTES);
const mapped = mapShared(file, 0, PART_BYTES).buffer;
closeSync(file);

describe.each([
  ['mapped memory, which is swapped in a second mapping', mapped, 2],
  ['a SharedArrayBuffer', new SharedArrayBuffer(PART_BYTES), 1],
  ['private memory', new ArrayBuffer(PART_BYTES), 1],
])('a long accumulate into %s', (_name, buffer, expectedMappings) => {
  it.each(['Uint8Array', 'Int16Array', 'Float32Array', 'Float64Array'])(
    'adds each element of a %s once, keeps what others add meanwhile, and spares its neighbours',
    (element) => {
      const part = new ELEMENT_ARRAYS[element](buffer).fill(1);
      const expected = part.slice();
      const data = part.slice(0, 80_000 / part.BYTES_PER_ELEMENT + 2).map((_, index) => index % 50);
      const contested = [0, 1, 2, 700, 701, data.length, data.length + 1];
      const sum = reducers.get('sum', element);
      let interruptions = 0;
      let mappings = 0;
      // Runs between a snapshot and its compare-and-swap, as another rank might.
      const combine = (...operands) => {
        sum.combine(...operands);
        if (++interruptions > 12) return;
        mappings = Math.max(mappings, mappingsOfPart());
        for (const index of contested) for (const array of [part, expected]) array[index]++;
      };
      const accumulator = new Accumulators({ reducerOf: () => ({ combine }) }).of('sum', element);

      accumulator.apply(payloadOf(part), part.BYTES_PER_ELEMENT, payloadOf(data), 0, data.byteLength, true);

      expect(part.findIndex((value, index) => value !== expected[index] + (data[index - 1] ?? 0))).toBe(-1);
      expect([mappings, mappingsOfPart()]).toEqual([expectedMappings, 1]);
    },
  );
});
