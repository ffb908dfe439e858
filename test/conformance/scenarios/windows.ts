import assert from 'node:assert/strict';
import { types, type Window } from '../../../index';
import type { Scenario, ScenarioContext } from '../scenario';
import { assertBytes, assertUntouched, collectGarbage, KiB, MiB, outcomeOf, pattern, range } from '../tools';
import { rejectsWith, seededRandom, sizesAround, throwsWith } from '../tools';

type Run = (window: Window, next: number, context: ScenarioContext) => Promise<void>;

const SIZE = 320 * KiB;

/** A transport may map the first, register the second, and be unable to expose the third exactly. */
const MEMORIES: Record<string, (context: ScenarioContext, size: number) => Promise<Window>> = {
  allocated: ({ world }, size) => world.allocateWindow(size),
  created: ({ world }, size) => world.createWindow(new Uint8Array(size)),
  'at an odd address': ({ world }, size) => world.createWindow(new Uint8Array(size + 6).subarray(3, size + 3)),
};

/** Each rank works on the next one's part, in a window over each kind of memory. */
export function onEachMemory(name: string, run: Run, needs: Scenario['needs'] = { ranks: 1 }): Scenario {
  return {
    name: `windows: ${name}`,
    needs,
    async run(context) {
      const { world } = context;
      for (const [memory, create] of Object.entries(MEMORIES)) {
        const window = await create(context, SIZE);
        await run(window, (world.rank + 1) % world.size, context).catch((error: Error) => {
          throw new Error(`in a window that is ${memory}: ${error.stack}`);
        });
        await window.close();
      }
    },
  };
}

async function contents(window: Window, from: number): Promise<Uint8Array> {
  const all = new Uint8Array(window.sizeAt(from));
  await window.get(all, { from });
  return all;
}

export const WINDOWS: Scenario[] = [
  onEachMemory('put and get move exactly their bytes, at any size and alignment', async (window, next, context) => {
    const { putLocalRegistrationThreshold, getLocalRegistrationThreshold, maxFragment } = context.attributes;
    const limits = [1, 8, putLocalRegistrationThreshold, getLocalRegistrationThreshold, maxFragment, 128 * KiB];
    const expected = new Uint8Array(SIZE);
    for (const [seed, size] of sizesAround(limits, 128 * KiB).entries()) {
      for (const offset of [0, 1 + (seed % 7), SIZE - size]) {
        const data = pattern(size + 3, seed + offset).subarray(seed % 4, (seed % 4) + size);
        await window.put(data, { to: next, offset });
        expected.set(data, offset);
        const into = new Uint8Array(data.length + 16);
        await window.get(into.subarray(8, 8 + data.length), { from: next, offset });
        assertBytes(into.subarray(8, 8 + data.length), data, `a get of ${size} at ${offset}`);
        assertUntouched(Uint8Array.of(...into.subarray(0, 8), ...into.subarray(-8)));
      }
    }
    await window.fence();
    assertBytes(window.local, expected, 'the local part');
  }),
  onEachMemory('a put that has settled is in the memory of its target', async (window, next, { world }) => {
    for (const seed of range(10)) {
      await window.put(pattern(3000, seed), { to: next, offset: 3000 * seed });
      await Promise.all([world.send(new Uint8Array(0), { to: next }), world.recvMessage()]);
      assertBytes(window.local.subarray(3000 * seed, 3000 * (seed + 1)), pattern(3000, seed));
    }
  }),
  onEachMemory('datatypes apply at the origin and at the target', async (window, next, { runtime }) => {
    const column = types.vector({ count: 600, blockLength: 1, stride: 5, of: types.float64 });
    const rows = types.vector({ count: 4, blockLength: 600, stride: 1001, of: types.byte });
    const grid = pattern(600 * 40 + 8, 1);
    const [packed, expected, back] = [new Uint8Array(4800), new Uint8Array(SIZE), new Uint8Array(grid.length)];
    const [local, target] = [
      { type: column, base: 8 },
      { targetType: rows, targetCount: 2, offset: 17 },
    ];
    runtime.typerep.pack(grid, packed, local);
    runtime.typerep.unpack(packed, expected, { type: rows, count: 2, base: 17 });
    runtime.typerep.unpack(packed, expected, { type: column, base: 64 * KiB });
    await window.put(grid, { to: next, ...local, ...target });
    await window.put(packed, { to: next, targetType: column, offset: 64 * KiB });
    assertBytes(await contents(window, next), expected);
    await window.get(back, { from: next, ...local, ...target });
    runtime.typerep.unpack(packed, grid.fill(0), local);
    assertBytes(back, grid);
  }),
  onEachMemory('a batch gathers and scatters its ranges in order', async (window, next, { quick }) => {
    const random = seededRandom(5);
    const slots = quick ? 100 : 1500;
    const ranges = range(slots).map((n) => ({ offset: ((n * 7919) % slots) * 40 + random(8), length: random(33) }));
    ranges.push({ offset: 240 * KiB, length: 70 * KiB });
    const total = ranges.reduce((sum, { length }) => sum + length, 0);
    const [data, expected, into] = [pattern(total, 2), new Uint8Array(SIZE), new Uint8Array(total + 5)];
    ranges.reduce(
      (at, { offset, length }) => (expected.set(data.subarray(at, at + length), 4 + offset), at + length),
      0,
    );
    await window.put(data, { to: next, offset: 4, ranges });
    assertBytes(await contents(window, next), expected);
    await window.get(into, { from: next, offset: 4, ranges });
    assertBytes(into, Uint8Array.from([...data, 0, 0, 0, 0, 0]));
  }),
  onEachMemory('atomics give the previous value, signed, and wrap within their width', async (window, next) => {
    const [narrow, wide] = [4, SIZE - 8].map((offset) => ({ at: next, offset }));
    assert.equal(await window.fetchAdd(2 ** 31 - 1, narrow), 0);
    assert.equal(await window.fetchAdd(1, narrow), 2 ** 31 - 1);
    assert.equal(await window.swap(2 ** 32 - 1, narrow), -(2 ** 31));
    assert.equal(await window.compareSwap(5, 6, narrow), -1);
    assert.equal(await window.compareSwap(-1, -3, narrow), -1);
    assert.equal(await window.fetchAdd(3, narrow), -3);
    assert.equal(await window.fetchAdd(2n ** 32n - 1n, wide), 0n);
    assert.equal(await window.fetchAdd(1n, wide), 2n ** 32n - 1n);
    assert.equal(await window.swap(2n ** 64n - 2n, wide), 2n ** 32n);
    assert.equal(await window.compareSwap(2n ** 32n - 2n, 7n, wide), -2n);
    assert.equal(await window.compareSwap(-2n, 2n ** 63n, wide), -2n);
    assert.equal(await window.fetchAdd(-(2n ** 63n), wide), -(2n ** 63n));
    await window.fence();
    assertUntouched(window.local);
  }),
  onEachMemory(
    'four ranks count to an exact total, the owner among them, and each draws different numbers',
    async (window, _next, { world, quick }) => {
      const rounds = quick ? 20 : 200;
      const drawn = await Promise.all(range(rounds).map(() => window.fetchAdd(1n, { at: 0, offset: 8 })));
      await Promise.all(range(rounds).map(() => window.fetchAdd(1, { at: 3, offset: 4 })));
      await Promise.all(drawn.map((n) => window.put(Uint8Array.of(1), { to: 1, offset: 64 + Number(n) })));
      await window.fence();
      const total = world.size * rounds;
      assert.equal(await window.fetchAdd(0n, { at: 0, offset: 8 }), BigInt(total));
      assert.equal(await window.fetchAdd(0, { at: 3, offset: 4 }), total);
      if (world.rank === 1) assertBytes(window.local.subarray(64, 64 + total), new Uint8Array(total).fill(1));
    },
    { ranks: 4 },
  ),
  onEachMemory(
    'the Sync forms make a lock of compareSwap that guards a get and a put',
    async (window, _next, { world }) => {
      const count = new Float64Array(1);
      for (let round = 0; round < 5; round++) {
        while (window.compareSwapSync(0, world.rank + 1, { at: 0 }) !== 0);
        window.getSync(count, { from: 0, offset: 8 });
        window.putSync(Float64Array.of(count[0] + 1), { to: 0, offset: 8 });
        window.flushSync({ to: 0 });
        assert.equal(window.swapSync(0, { at: 0 }), world.rank + 1);
        window.fetchAddSync(1n, { at: 0, offset: 16 });
      }
      window.fenceSync();
      window.getSync(count, { from: 0, offset: 8 });
      assert.deepEqual([count[0], window.fetchAddSync(0n, { at: 0, offset: 16 })], [5 * world.size, BigInt(count[0])]);
    },
    { ranks: 1, sync: true },
  ),
  onEachMemory(
    "a rank that spins on its own part still serves its peer's operations",
    async (window, _next, { world, sleep }) => {
      const flag = new Uint8Array(1);
      if (world.rank === 0) {
        while (window.fetchAddSync(0, { at: 0 }) === 0);
        while (flag[0] === 0) window.getSync(flag, { from: 0, offset: 8 });
        return;
      }
      await sleep(5);
      window.swapSync(1, { at: 0 });
      await sleep(5);
      window.putSync(flag.fill(1), { to: 0, offset: 8 });
    },
    { sync: true },
  ),
  onEachMemory('flush and fence wait for puts that nobody awaits or holds', async (window, next, { quick }) => {
    const count = quick ? 100 : 400;
    const putAll = (seed: number) => {
      for (const n of range(count)) void window.put(pattern(100, seed + n), { to: next, offset: 100 * n });
      collectGarbage();
      return Buffer.concat(range(count).map((n) => pattern(100, seed + n)));
    };
    const first = putAll(1);
    await window.flush({ to: next });
    assertBytes((await contents(window, next)).subarray(0, first.length), first);
    const second = putAll(2);
    await window.fence();
    assertBytes(window.local.subarray(0, second.length), second);
  }),
  onEachMemory('an access out of bounds, or a bad argument, is refused and changes nothing', async (window, to) => {
    const data = pattern(8, 1);
    const strided = types.vector({ count: 2, blockLength: 4, stride: SIZE - 3, of: types.byte });
    for (const offset of [SIZE - 7, SIZE, 2 ** 32, 2 ** 53 - 1, -1]) {
      await rejectsWith('OUT_OF_BOUNDS', window.put(data, { to, offset }));
      await rejectsWith('OUT_OF_BOUNDS', window.get(data, { from: to, offset }));
      await rejectsWith('OUT_OF_BOUNDS', window.fetchAdd(1n, { at: to, offset }));
    }
    const ranges = [0, SIZE - 3].map((offset) => ({ offset, length: 4 }));
    await rejectsWith('OUT_OF_BOUNDS', window.put(data, { to, ranges }));
    await rejectsWith('OUT_OF_BOUNDS', window.put(data, { to, targetType: strided }));
    const wrong = <T>(value: unknown) => value as T;
    const calls: [string, Promise<unknown>][] = [
      ...[undefined, -1, 0.5, 99, '0', 0n].map((rank): [string, Promise<void>] => [
        'to',
        window.put(data, { to: wrong(rank) }),
      ]),
      ...[NaN, 0.5, '8', 8n, null].map((offset): [string, Promise<void>] => [
        'offset',
        window.put(data, { to, offset: wrong(offset) }),
      ]),
      ...[0.5, 2 ** 32, 2n ** 64n, '1', null].map((value): [string, Promise<unknown>] => [
        'value',
        window.fetchAdd(wrong<number>(value), { at: to }),
      ]),
      ['options', window.get(data, wrong(null))],
      ['data', window.put(wrong('text'), { to })],
      ['offset', window.fetchAdd(1n, { at: to, offset: 4 })],
      ['expected', window.compareSwap(0, wrong(1n), { at: to })],
      ['ranges', window.put(data, { to, ranges: [{ offset: 0, length: 7 }] })],
      ['ranges[].offset', window.get(data, { from: to, ranges: wrong([null]) })],
      ['targetType', window.put(data, { to, targetType: types.float64, targetCount: 2 })],
      ['timeout', window.put(data, { to, timeout: -1 })],
    ];
    const names = (name: string) => (error: Error & { code: string }) =>
      error.code === 'INVALID_ARGUMENT' && error.message.includes(`\`${name}\``);
    await Promise.all(calls.map(([name, call]) => assert.rejects(call, names(name), name)));
    await rejectsWith('ABORTED', window.put(data, { to, signal: AbortSignal.abort() }));
    await window.fence();
    assertUntouched(window.local);
    assertBytes(data, pattern(8, 1));
  }),
  onEachMemory('an aborted put happens whole or not at all', async (window, next) => {
    const controller = new AbortController();
    const { signal } = controller;
    const puts = range(300).map((n) => outcomeOf(window.put(pattern(KiB, n), { to: next, offset: n * KiB, signal })));
    controller.abort();
    const outcomes = await Promise.all(puts);
    const all = await contents(window, next);
    for (const [n, outcome] of outcomes.entries()) {
      assert.match(outcome, /^(ok|ABORTED)$/);
      assertBytes(all.subarray(n * KiB, (n + 1) * KiB), outcome === 'ok' ? pattern(KiB, n) : new Uint8Array(KiB));
    }
  }),
  {
    name: 'windows: a transfer over the limit of the transport arrives whole',
    needs: { ranks: 1 },
    async run({ world, attributes, quick }) {
      const limits = [attributes.putLimit, attributes.getLimit].filter((limit) => limit <= 4 * MiB);
      const size = 3 * Math.max(quick ? 64 * KiB : 2 * MiB, ...limits) + 1;
      const next = (world.rank + 1) % world.size;
      const window = await world.allocateWindow(size);
      await window.put(pattern(size, 3), { to: next });
      assertBytes(await contents(window, next), pattern(size, 3));
      await window.close();
    },
  },
  {
    name: 'windows: parts differ in size and rights, and may be empty',
    needs: { ranks: 3 },
    async run({ world, runtime }) {
      const memory = runtime.alloc([0, 5000, 64][world.rank]).fill(7);
      const window = await world.createWindow(memory, { readOnly: world.rank === 1 });
      assert.deepEqual(range(3).map(window.sizeAt, window), [0, 5000, 64]);
      assertBytes(await contents(window, 1), new Uint8Array(5000).fill(7));
      await window.put(new Uint8Array(0), { to: 0 });
      await rejectsWith('OUT_OF_BOUNDS', window.put(new Uint8Array(1), { to: 0 }));
      await rejectsWith('ACCESS_DENIED', window.put(new Uint8Array(1), { to: 1 }));
      await rejectsWith('ACCESS_DENIED', window.fetchAdd(1, { at: 1 }));
      await window.fetchAdd(1, { at: 2 });
      if (world.rank > 0) throwsWith('INVALID_ARGUMENT', () => runtime.free(memory));
      await window.close();
      assert.equal(memory[0], [undefined, 7, 10][world.rank]);
      runtime.free(memory);
    },
  },
  {
    name: "windows: one rank's failure fails the creation on all, and a closed window leaves nothing",
    needs: { ranks: 1 },
    async run({ world, runtime }) {
      const sharedBytes = runtime.stats().memory_shared_bytes;
      await rejectsWith('INVALID_ARGUMENT', world.allocateWindow(world.rank === 0 ? -1 : 4096));
      const window = await world.allocateWindow(4096);
      const [last, data] = [{ to: world.size - 1 }, new Uint8Array(8)];
      await window.put(data, last);
      await Promise.all([window.close(), window.close()]);
      await rejectsWith('CLOSED', window.put(data, last));
      await rejectsWith('CLOSED', window.fetchAdd(1, { at: 0 }));
      await rejectsWith('CLOSED', window.fence());
      assert(window.local.every((byte) => byte === 0));
      assert.ok(runtime.stats().memory_shared_bytes <= sharedBytes);
    },
  },
  {
    name: 'windows: device buffers serve as data and as a part',
    needs: { ranks: 1, accelerator: true },
    async run({ world, runtime }) {
      const next = (world.rank + 1) % world.size;
      const [part, tensor] = [runtime.allocDevice(SIZE), runtime.allocDevice(100 * KiB)];
      const host = new Uint8Array(tensor.byteLength);
      for (const window of [await world.createWindow(part), await world.allocateWindow(SIZE)]) {
        for (const count of [24, tensor.byteLength]) {
          runtime.typerep.copy(pattern(host.length, count), tensor);
          await window.put(tensor, { to: next, offset: 8, count });
          runtime.typerep.copy(host.fill(0), tensor);
          await window.get(tensor, { from: next, offset: 8, count });
          runtime.typerep.copy(tensor, host);
          assertBytes(host.subarray(0, count), pattern(count, count));
        }
        await window.fetchAdd(5n, { at: 0 });
        await window.fence();
        assert.equal(await window.swap(0n, { at: next, offset: SIZE - 8 }), 0n);
        assert.equal(await window.fetchAdd(0n, { at: 0 }), BigInt(5 * world.size));
        await window.close();
      }
      for (const buffer of [part, tensor]) runtime.free(buffer);
    },
  },
];
