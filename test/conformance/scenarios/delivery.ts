import assert from 'node:assert/strict';
import type { TransportAttributes } from '../../../component';
import type { Scenario } from '../scenario';
import {
  assertBytes,
  assertPattern,
  assertUntouched,
  collectGarbage,
  fill,
  largeSize,
  MiB,
  pattern,
  protocolSizes,
  range,
  rejectsWith,
  sizesAround,
} from '../tools';

const GUARD = 67;

function rdmaLimits({ rdmaMinimum, getLimit, getLocalRegistrationThreshold }: TransportAttributes): number[] {
  return [rdmaMinimum, getLimit, getLocalRegistrationThreshold];
}

export function boundarySizes(attributes: TransportAttributes): number[] {
  const { eagerLimit, maxFragment } = attributes;
  return sizesAround([
    1,
    8,
    16,
    32,
    48,
    64,
    256,
    4096,
    eagerLimit,
    maxFragment,
    2 * maxFragment,
    ...rdmaLimits(attributes),
  ]);
}

/** Every kind of buffer, each of `size` bytes, with a view of those bytes. */
function buffersOf(size: number): { data: ArrayBufferView | ArrayBufferLike; bytes: Uint8Array }[] {
  const views = [Int8Array, Uint8ClampedArray, Int16Array, Uint32Array, Float32Array, Float64Array, BigInt64Array];
  return [
    ...views.map((View) => new View(new ArrayBuffer(size + 24), 8, size / View.BYTES_PER_ELEMENT)),
    new DataView(new ArrayBuffer(size + 5), 3, size),
    Buffer.allocUnsafe(size),
    new ArrayBuffer(size),
    new ArrayBuffer(size, { maxByteLength: 2 * size }),
    new SharedArrayBuffer(size),
    new Int32Array(new SharedArrayBuffer(size + 4), 4),
  ].map((data) => ({
    data,
    bytes: ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, size) : new Uint8Array(data),
  }));
}

const everySize = (when: 'before' | 'after'): Scenario => ({
  name: `delivery: sizes round every limit arrive exactly, with the receive posted ${when} the send`,
  needs: { ranks: 1 },
  async run({ world, attributes, pair }) {
    const sizes = boundarySizes(attributes);
    await pair(
      async ({ peer, meet }) => {
        for (const size of sizes) {
          if (when === 'before') await meet();
          await world.send(fill(new Uint8Array(size + 1).subarray(1), size), { to: peer, tag: size });
        }
      },
      async ({ peer, meet }) => {
        for (const size of sizes) {
          const memory = new Uint8Array(size + 2 * GUARD);
          if (when === 'after') await world.probe();
          const [status] = await Promise.all([world.recv(memory.subarray(GUARD)), when === 'before' && meet()]);
          assert.deepEqual({ ...status }, { source: peer, tag: size, bytes: size });
          assertPattern(memory.subarray(GUARD, GUARD + size), size);
          assertUntouched(memory.subarray(0, GUARD));
          assertUntouched(memory.subarray(GUARD + size));
        }
      },
    );
  },
});

export const DELIVERY: Scenario[] = [
  everySize('before'),
  everySize('after'),
  {
    name: 'delivery: a message within the eager limit does not wait for its receive',
    needs: { ranks: 1 },
    async run({ world, attributes: { eagerLimit }, pair }) {
      await pair(
        async ({ peer, meet }) => {
          await world.send(pattern(eagerLimit, 1), { to: peer, tag: 1 });
          await world.send(new Uint8Array(0), { to: peer, tag: 2 });
          await meet();
        },
        async ({ peer, meet }) => {
          await world.recv(new Uint8Array(0), { from: peer, tag: 2 });
          assertBytes((await world.recvMessage({ from: peer, tag: 1 })).data, pattern(eagerLimit, 1));
          await meet();
        },
      );
    },
  },
  {
    name: 'delivery: empty messages carry their source and tag',
    needs: { ranks: 1 },
    async run({ world, pair }) {
      const empties = () => [new Uint8Array(0), new ArrayBuffer(0), new Float64Array(4).subarray(4), Buffer.alloc(0)];
      await pair(
        async ({ peer }) => {
          for (const [tag, data] of empties().entries()) await world.send(data, { to: peer, tag });
        },
        async ({ peer }) => {
          for (const [tag, into] of empties().reverse().entries()) {
            assert.deepEqual({ ...(await world.recv(into)) }, { source: peer, tag, bytes: 0 });
          }
        },
      );
    },
  },
  {
    name: 'delivery: every kind of buffer can be sent and received into',
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      const sizes = protocolSizes(attributes).map((size) => 8 * Math.ceil(size / 8));
      await pair(
        async ({ peer }) => {
          for (const [seed, { data, bytes }] of sizes.flatMap(buffersOf).entries()) {
            fill(bytes, seed);
            await world.send(data, { to: peer });
          }
        },
        async ({ peer }) => {
          for (const [seed, { data, bytes }] of sizes.flatMap((size) => buffersOf(size).reverse()).entries()) {
            await world.recv(data, { from: peer });
            assertPattern(bytes, seed, data.constructor.name);
          }
        },
      );
    },
  },
  {
    name: 'delivery: a buffer can be reused as soon as its send settles',
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      const rounds = range(6);
      await pair(
        async ({ peer }) => {
          for (const data of protocolSizes(attributes).map((size) => new Uint8Array(size))) {
            for (const round of rounds) await world.send(fill(data, round), { to: peer });
            data.fill(0);
          }
        },
        async ({ peer }) => {
          for (const into of protocolSizes(attributes).map((size) => new Uint8Array(size))) {
            for (const round of rounds) {
              await world.recv(into, { from: peer });
              assertPattern(into, round);
            }
          }
        },
      );
    },
  },
  {
    name: 'delivery: buffers survive while only their operations hold them, and fresh ones never show old data',
    needs: { ranks: 1 },
    async run({ world, attributes, pair, quick }) {
      const size = largeSize(attributes);
      const rounds = range(quick ? 2 : 6);
      await pair(
        async ({ peer, meet }) => {
          for (const round of rounds) {
            const sent = world.send(pattern(size, round), { to: peer });
            collectGarbage();
            new Uint8Array(size).fill(0xff);
            await Promise.all([sent, meet()]);
          }
        },
        async ({ peer, meet }) => {
          for (const round of rounds) {
            collectGarbage();
            await meet();
            assertBytes((await world.recvMessage({ from: peer })).data, pattern(size, round));
          }
        },
      );
    },
  },
  {
    name: 'delivery: both ranks send large messages to each other at once',
    async run({ world, attributes, quick }) {
      const peer = 1 - world.rank;
      const size = Math.max(largeSize(attributes), quick ? 0 : 3 * MiB + 1);
      const into = range(3).map(() => new Uint8Array(size));
      await Promise.all([
        ...into.map((_, tag) => world.send(pattern(size, 10 * world.rank + tag), { to: peer, tag })),
        ...into.map((buffer, tag) => world.recv(buffer, { from: peer, tag })),
      ]);
      into.forEach((buffer, tag) => assertPattern(buffer, 10 * peer + tag));
    },
  },
  {
    name: 'delivery: every rank reaches every rank, itself included',
    needs: { ranks: 3 },
    async run({ world, attributes }) {
      const ranks = range(world.size);
      for (const size of protocolSizes(attributes)) {
        const [messages] = await Promise.all([
          Promise.all(ranks.map((from) => world.recvMessage({ from }))),
          ...ranks.map((to) => world.send(pattern(size, 10 * world.rank + to), { to })),
        ]);
        messages.forEach(({ data }, from) => assertBytes(data, pattern(size, 10 * from + world.rank)));
      }
    },
  },
  {
    name: 'delivery: memory from runtime.alloc works at either end, at any offset, and after being freed and reused',
    needs: { ranks: 1 },
    async run({ runtime, world, attributes, pair }) {
      const sizes = [...protocolSizes(attributes), ...sizesAround(rdmaLimits(attributes))];
      const cases = sizes.flatMap((size) => [1, 2, 3, 3].map((ends) => ({ size, ends })));
      const inMemory = async (shared: number, size: number, use: (bytes: Uint8Array) => Promise<unknown>) => {
        const memory = shared ? runtime.alloc(size + 5) : new Uint8Array(size + 5);
        await use(memory.subarray(5));
        if (shared) runtime.free(memory);
      };
      await pair(
        async ({ peer }) => {
          for (const [seed, { size, ends }] of cases.entries()) {
            await inMemory(ends & 1, size, (data) => world.send(fill(data, seed), { to: peer }));
          }
        },
        async ({ peer }) => {
          for (const [seed, { size, ends }] of cases.entries()) {
            await inMemory(ends & 2, size, (into) =>
              world.recv(into, { from: peer }).then(() => assertPattern(into, seed)),
            );
          }
        },
      );
    },
  },
  {
    name: 'delivery: a message too long for its buffer is TRUNCATED and consumed, and its sender succeeds',
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      const cases = protocolSizes(attributes).flatMap((size) =>
        [0, size >> 1, size - 1].map((room) => ({ size, room })),
      );
      await pair(
        async ({ peer }) => {
          for (const { size, room } of cases) await world.send(pattern(size, room), { to: peer });
          await world.send(pattern(3, 0), { to: peer });
        },
        async ({ peer }) => {
          for (const { room } of cases) {
            const memory = new Uint8Array(room + GUARD);
            await rejectsWith('TRUNCATED', world.recv(memory.subarray(0, room), { from: peer }));
            assertPattern(memory.subarray(0, room), room);
            assertUntouched(memory.subarray(room));
          }
          assertBytes((await world.recvMessage({ from: peer })).data, pattern(3, 0));
        },
      );
    },
  },
  {
    name: 'delivery: recvMessage allocates what each message needs, up to maxBytes',
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      const sizes = protocolSizes(attributes);
      await pair(
        async ({ peer }) => {
          for (const size of [...sizes, 0, ...sizes]) await world.send(pattern(size, size), { to: peer, tag: size });
        },
        async ({ peer }) => {
          for (const size of sizes) await rejectsWith('TRUNCATED', world.recvMessage({ maxBytes: size - 1 }));
          const messages = [];
          for (const size of [0, ...sizes]) messages.push(await world.recvMessage({ maxBytes: size }));
          assert.deepEqual(
            messages.map(({ source, tag }) => [source, tag]),
            [0, ...sizes].map((size) => [peer, size]),
          );
          for (const { data, tag } of messages) assertBytes(data, pattern(tag, tag));
        },
      );
    },
  },
];
