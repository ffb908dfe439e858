import assert from 'node:assert/strict';
import { types, type AccumulateOp } from '../../../index';
import type { Scenario } from '../scenario';
import { assertBytes, assertPattern, assertUntouched, fill, KiB, range, rejectsWith, throwsWith } from '../tools';
import { onEachMemory } from './windows';

const bytesOf = ({ buffer, byteOffset, byteLength }: ArrayBufferView) => new Uint8Array(buffer, byteOffset, byteLength);

/** What the part holds, the operand, and the result. */
const CASES: [AccumulateOp, ArrayBufferView, ArrayBufferView, ArrayBufferView][] = [
  ['sum', Float64Array.of(0.1, -1, NaN), Float64Array.of(0.2, 1e300, 1), Float64Array.of(0.1 + 0.2, 1e300, NaN)],
  ['product', Float32Array.of(1.5, -0), Float32Array.of(3, 2), Float32Array.of(4.5, -0)],
  ['min', Float32Array.of(-2, 7), Float32Array.of(-1, -Infinity), Float32Array.of(-2, -Infinity)],
  ['replace', Float64Array.of(1, 2), Float64Array.of(3, -0), Float64Array.of(3, -0)],
  ['sum', Int32Array.of(2 ** 31 - 1, 5), Int32Array.of(1, -7), Int32Array.of(-(2 ** 31), -2)],
  ['max', Uint32Array.of(2 ** 31, 1), Uint32Array.of(5, 2 ** 32 - 1), Uint32Array.of(2 ** 31, 2 ** 32 - 1)],
  ['min', BigInt64Array.of(4n, -9n), BigInt64Array.of(-(2n ** 62n), 0n), BigInt64Array.of(-(2n ** 62n), -9n)],
  ['replace', BigUint64Array.of(1n), BigUint64Array.of(2n ** 63n), BigUint64Array.of(2n ** 63n)],
  ['and', Int16Array.of(12, -1, 1), Int16Array.of(10, 77, 0), Int16Array.of(8, 77, 0)],
  ['xor', Uint8Array.of(5, 255, 1), Uint8Array.of(6, 1, 1), Uint8Array.of(3, 254, 0)],
];

export const ACCUMULATE: Scenario[] = [
  onEachMemory(
    'accumulate applies each operator to its type of element, at any rank',
    async (window, next, { world }) => {
      for (const [place, to] of [next, world.rank].entries()) {
        for (const [index, [op, before, operand, after]] of CASES.entries()) {
          const offset = KiB * place + 64 * index;
          const result = new Uint8Array(after.byteLength + 8);
          await window.put(before, { to, offset });
          await window.accumulate(operand, { op, to, offset });
          await window.get(result, { from: to, offset });
          assertBytes(result, Uint8Array.of(...bytesOf(after), ...new Uint8Array(8)), `case ${index} at rank ${to}`);
        }
      }
    },
  ),
  onEachMemory(
    'four ranks accumulate into the same elements, beside fetchAdd, and nothing is lost',
    async (window, _next, { world, quick }) => {
      const rounds = quick ? 3 : 20;
      const doubles = Float64Array.from(range(quick ? 2100 : 9000), (index) => index / 4);
      for (const round of range(rounds)) {
        await Promise.all([
          window.accumulate(doubles, { op: 'sum', to: 0, offset: 16 }),
          window.accumulate(BigInt64Array.of(3n), { op: 'sum', to: 0 }),
          window.fetchAdd(1n, { at: 0 }),
          window.accumulate(Int32Array.of(round * world.size + world.rank), { op: 'max', to: 0, offset: 8 }),
        ]);
      }
      await window.fence();
      if (world.rank > 0) return;
      const calls = rounds * world.size;
      const totals = [BigInt64Array.of(4n * BigInt(calls)), Int32Array.of(calls - 1, 0), doubles.map((x) => x * calls)];
      assertBytes(window.local.subarray(0, 16 + doubles.byteLength), Buffer.concat(totals.map(bytesOf)));
    },
    { ranks: 4 },
  ),
  onEachMemory('accumulate takes datatypes and batches, and a fence waits for it', async (window, to) => {
    const everyThird = types.vector({ count: 40, blockLength: 1, stride: 3, of: types.int32 });
    const data = Int32Array.from(range(120));
    const ranges = [400, 0].map((offset) => ({ offset, length: 4 }));
    void window.accumulate(data.buffer, { op: 'sum', to, type: everyThird, base: 4, targetType: everyThird });
    void window.accumulate(Int32Array.of(1000, 2000), { op: 'sum', to, ranges });
    await window.fence();
    const expected = data.map((index) => (index % 3 === 0 ? index + 1 : 0));
    expected[100] += 1000;
    expected[0] += 2000;
    assertBytes(window.local.subarray(0, expected.byteLength), bytesOf(expected));
  }),
  onEachMemory('a bad accumulate is refused whole', async (window, to) => {
    const data = Float64Array.of(1, 2);
    const misplaced = types.hvector({ count: 2, blockLength: 1, stride: 12, of: types.float64 });
    const wrong = [
      ...['and', 'minloc', undefined, Math.max].map((op) => ({ op: op as AccumulateOp })),
      { offset: 4 },
      { to: 99 },
      { targetType: misplaced },
      { targetType: types.int64 },
      { ranges: [0, 20].map((offset) => ({ offset, length: 8 })) },
    ];
    for (const options of wrong)
      await rejectsWith('INVALID_ARGUMENT', window.accumulate(data, { op: 'sum', to, ...options }));
    await rejectsWith('INVALID_ARGUMENT', window.accumulate(data.buffer, { op: 'sum', to }));
    await rejectsWith('OUT_OF_BOUNDS', window.accumulate(data, { op: 'sum', to, offset: window.sizeAt(to) - 8 }));
    await window.fence();
    assertUntouched(window.local);
  }),
  {
    name: 'windows: accumulateSync works, unless the part is read-only',
    needs: { sync: true },
    async run({ world }) {
      const window = world.createWindowSync(new Float32Array(1), { readOnly: world.rank === 1 });
      throwsWith('ACCESS_DENIED', () => window.accumulateSync(Float32Array.of(1), { op: 'sum', to: 1 }));
      window.accumulateSync(Float32Array.of(0.25), { op: 'sum', to: 0 });
      window.closeSync();
      assert.equal(new Float32Array(window.local.buffer)[0], [0.5, 0][world.rank]);
    },
  },
  {
    name: 'windows: device buffers are accumulated, and accumulated into',
    needs: { ranks: 1, accelerator: true },
    async run({ world, runtime }) {
      const host = Float32Array.from(range(20_000));
      const [part, tensor] = [runtime.allocDevice(host.byteLength), runtime.allocDevice(host.byteLength)];
      const thriceTheFirst = range(3).map(() => ({ offset: 0, length: 4 }));
      runtime.typerep.copy(host, tensor);
      for (const window of [await world.createWindow(part), await world.allocateWindow(host.byteLength)]) {
        await window.accumulate(tensor, { op: 'sum', to: 0, type: types.float32 });
        await window.accumulate(host, { op: 'sum', to: 0 });
        await window.accumulate(Float32Array.of(3, -1, -2), { op: 'sum', to: 0, ranges: thriceTheFirst });
        await window.fence();
        const total = new Float32Array(host.length);
        await window.get(total, { from: 0 });
        assertBytes(bytesOf(total), bytesOf(host.map((value) => 2 * world.size * value)));
        if (window.local === part) assert.equal(window.viewAt(0), null);
        await window.close();
      }
      for (const buffer of [part, tensor]) runtime.free(buffer);
    },
  },
  {
    name: 'windows: viewAt reaches a part exactly where the transport maps it, until the window closes',
    async run({ world, attributes }) {
      const window = await world.allocateWindow(5000);
      const view = window.viewAt(1 - world.rank);
      assert.equal(window.viewAt(world.rank), window.local);
      assert.equal(view?.length, attributes.capabilities.includes('map') ? 5000 : undefined);
      throwsWith('INVALID_ARGUMENT', () => window.viewAt(2));
      if (view) fill(view, 1 - world.rank);
      await window.fence();
      if (view) assertPattern(window.local, world.rank);
      await window.close();
      if (view) assertUntouched(view);
      throwsWith('CLOSED', () => window.viewAt(0));
    },
  },
];
