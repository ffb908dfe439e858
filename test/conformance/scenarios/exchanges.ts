import assert from 'node:assert/strict';
import { ANY_TAG, NO_RANK, types, type Communicator } from '../../../index';
import type { Scenario } from '../scenario';
import {
  assertBytes,
  assertPattern,
  assertUntouched,
  die,
  fill,
  largeSize,
  pattern,
  protocolSizes,
  range,
  rejectsWith,
  throwsWith,
} from '../tools';

const NO_STATUS = { source: NO_RANK, tag: ANY_TAG, bytes: 0 };

const otherOf = (world: Communicator) => world.size - 1 - world.rank;

/** Every other 8 bytes, from `base` on. */
const columnOf = (count: number) => types.vector({ count, blockLength: 1, stride: 2, of: types.float64 });

/** What `bytes` holds once its column at byte 8 has had the column at byte 0 of `source`. */
function withColumn(bytes: Uint8Array, source: Uint8Array): Uint8Array {
  return bytes.map((byte, at) => (at & 8 ? source[at - 8] : byte));
}

export const EXCHANGES: Scenario[] = [
  {
    name: 'exchanges: with NO_RANK every call does nothing, at once',
    needs: { ranks: 1 },
    async run({ world }) {
      const [data, into] = [pattern(16, 1), new Uint8Array(16)];
      const peer = otherOf(world);
      await world.send(data, { to: NO_RANK });
      world.sendSync(data, { to: NO_RANK, type: columnOf(1) });
      assert.deepEqual(await world.recv(into, { from: NO_RANK, tag: 3 }), NO_STATUS);
      assert.deepEqual(world.recvSync(into, { from: NO_RANK, type: columnOf(1) }), NO_STATUS);
      assert.deepEqual(world.sendrecvSync(data, { to: NO_RANK, into, from: NO_RANK }), NO_STATUS);
      assert.deepEqual([await world.probe({ from: NO_RANK }), world.peek({ from: NO_RANK })], [NO_STATUS, NO_STATUS]);
      assert.equal((await world.recvMessage({ from: NO_RANK })).data.length, 0);
      assert.equal((await world.messages({ from: NO_RANK }).next()).done, true);
      const edges = world.batch([
        { send: data, to: NO_RANK },
        { recv: into, from: NO_RANK },
      ]);
      assert.deepEqual(edges.start().waitSync(), [NO_STATUS, NO_STATUS]);
      assert.deepEqual(await world.sendrecv(data, { to: peer, into, from: NO_RANK }), NO_STATUS);
      assertUntouched(into);
      await world.sendrecv(data, { to: NO_RANK, into, from: peer });
      assertPattern(into, 1);
      await rejectsWith('INVALID_ARGUMENT', world.send('text' as never, { to: NO_RANK }));

      const window = await world.allocateWindow(16);
      await window.put(data, { to: NO_RANK });
      await window.accumulate(data, { op: 'sum', to: NO_RANK });
      await window.get(into, { from: NO_RANK });
      await window.flush({ to: NO_RANK });
      await window.fence();
      assertPattern(into, 1);
      assertUntouched(window.local);
      await rejectsWith('INVALID_ARGUMENT', window.put(data));
      await window.close();
    },
  },
  ...[false, true].flatMap((sync): Scenario[] => [
    {
      name: `exchanges: sendrecv${sync ? 'Sync' : ''} swaps any size at once, in place and strided too`,
      needs: { ranks: 1, sync },
      async run({ world, attributes }) {
        const sendrecv = (sync ? world.sendrecvSync : world.sendrecv).bind(world);
        const { rank } = world;
        const peer = otherOf(world);
        for (const bytes of [0, ...protocolSizes(attributes)]) {
          const [data, into] = [pattern(bytes, rank), new Uint8Array(bytes)];
          const status = await sendrecv(data, { to: peer, into, from: peer, tag: rank, intoTag: peer });
          assert.deepEqual(status, { source: peer, tag: peer, bytes });
          assertPattern(into, peer);
          await sendrecv(data, { to: peer, into: data });
          assertPattern(data, peer, 'the data that was replaced');

          const type = columnOf(bytes >> 3);
          const grid = pattern(16 * (bytes >> 3), rank);
          const expected = withColumn(grid, pattern(grid.length, peer));
          await sendrecv(grid, { to: peer, type, into: grid, intoType: type, intoBase: 8 });
          assertBytes(grid, expected);
        }
      },
    },
    {
      name: `exchanges: a batch of every protocol and layout runs again and again, by wait${sync ? 'Sync' : ''}`,
      needs: { ranks: 1, sync },
      async run({ world, attributes }) {
        const { rank } = world;
        const peer = otherOf(world);
        for (const size of protocolSizes(attributes)) {
          const [data, into, grid] = [size, size + 5, 16 * (size >> 3)].map((bytes) => new Uint8Array(bytes));
          const type = columnOf(size >> 3);
          // The messages come in the opposite order to their receives.
          const batch = world.batch([
            { recv: into, from: peer, tag: 1 },
            { recv: grid, from: peer, tag: 2, type, base: 8 },
            { send: grid, to: peer, tag: 2, type },
            { send: data, to: peer, tag: 1 },
          ]);
          for (const round of range(3)) {
            fill(data, round + rank);
            const expected = withColumn(fill(grid, round + rank), pattern(grid.length, round + peer));
            batch.start();
            assert.deepEqual(sync ? batch.waitSync() : await batch.wait(), [
              { source: peer, tag: 1, bytes: size },
              { source: peer, tag: 2, bytes: type.size },
              { source: rank, tag: 2, bytes: type.size },
              { source: rank, tag: 1, bytes: size },
            ]);
            assertPattern(into.subarray(0, size), round + peer);
            assertBytes(grid, expected);
            assert.equal(batch.test(), true);
          }
        }
      },
    },
  ]),
  {
    name: "exchanges: a batch's receives match in order, ahead of later ones and while other calls wait",
    needs: { ranks: 1 },
    async run({ world, attributes }) {
      const peer = otherOf(world);
      for (const size of protocolSizes(attributes)) {
        const [first, second, third] = range(3).map(() => new Uint8Array(size));
        const send = (seed: number) => world.send(pattern(size, seed), { to: peer });
        const one = world.batch([{ recv: first, from: peer }]).start();
        await send(1);
        await world.barrier();
        await one.wait();
        assertPattern(first, 1);

        one.start();
        await Promise.all([world.recv(second, { from: peer }), send(2), send(3), one.wait()]);
        assertPattern(first, 2);
        assertPattern(second, 3);

        const three = world.batch([{ recv: first }, { recv: second, from: peer }, { recv: third, tag: 0 }]).start();
        await Promise.all([three.wait(), ...[4, 5, 6].map(send)]);
        [first, second, third].forEach((into, index) => assertPattern(into, 4 + index));
      }
    },
  },
  {
    name: 'exchanges: waitAny gives each entry once, as it finishes, and a timeout leaves the batch running',
    needs: { ranks: 1 },
    async run({ world, pair }) {
      await pair(
        async ({ peer, meet }) => {
          for (const tag of [2, 0, 1]) {
            await meet();
            await world.send(pattern(tag === 1 ? 9 : 8, tag), { to: peer, tag });
          }
        },
        async ({ peer, meet }) => {
          const batch = world.batch(range(3).map((tag) => ({ recv: new Uint8Array(8), from: peer, tag }))).start();
          await rejectsWith('TIMEOUT', batch.waitAny({ timeout: 1 }));
          throwsWith('INVALID_ARGUMENT', () => batch.start());
          for (const index of [2, 0]) {
            assert.equal(batch.test(), false);
            await meet();
            assert.deepEqual(await batch.waitAny(), { index, status: { source: peer, tag: index, bytes: 8 } });
          }
          await meet();
          await assert.rejects(batch.waitAny(), { code: 'TRUNCATED', index: 1 });
          assert.equal(await batch.waitAny(), null);
          throwsWith('TRUNCATED', () => batch.test());
          await rejectsWith('TRUNCATED', batch.wait());
        },
      );
    },
  },
  {
    name: 'exchanges: a timeout, a signal or cancel takes back what is unmatched, and the batch can start again',
    needs: { ranks: 1 },
    async run({ world, attributes, meet }) {
      const peer = otherOf(world);
      const [data, into] = [pattern(largeSize(attributes), 1), new Uint8Array(largeSize(attributes))];
      const batch = world.batch([
        { send: data, to: peer, tag: 1 },
        { recv: into, from: peer, tag: 2 },
      ]);
      await assert.rejects(batch.start().wait({ timeout: 1 }), { code: 'TIMEOUT', message: /send of \d+ bytes/ });
      await rejectsWith('ABORTED', batch.start().wait({ signal: AbortSignal.abort() }));
      batch.start().cancel();
      await rejectsWith('ABORTED', batch.wait());
      await rejectsWith('TIMEOUT', world.sendrecv(data, { to: peer, tag: 1, into, intoTag: 2, timeout: 1 }));
      await meet();
      assert.equal(world.peek(), null);
      await meet();
      batch.start();
      await world.sendrecv(pattern(data.length, 2), {
        to: peer,
        tag: 2,
        into: new Uint8Array(data.length),
        intoTag: 1,
      });
      await batch.wait();
      assertPattern(into, 2);
    },
  },
  {
    name: 'exchanges: a wrong argument of either half or any entry is refused, and nothing is sent',
    needs: { ranks: 1 },
    async run({ world }) {
      const to = otherOf(world);
      const [data, into] = [new Uint8Array(8), new Uint8Array(8)];
      const naming = (name: string) => ({ code: 'INVALID_ARGUMENT', message: new RegExp(`\`${name}\``) });
      const wrongs = {
        to: -1,
        from: -2,
        tag: -1,
        intoTag: 0.5,
        into: [1],
        intoType: 'int',
        intoCount: -1,
        timeout: -1,
      };
      for (const [name, wrong] of Object.entries(wrongs))
        await assert.rejects(world.sendrecv(data, { to, into, [name]: wrong }), naming(name));
      const entries = {
        entry: [null, {}, { send: data, recv: into, to }],
        to: [{ send: data }, { send: data, to: -1 }],
        from: [{ recv: into, from: world.size }],
        tag: [
          { send: data, to, tag: -1 },
          { recv: into, tag: -2 },
        ],
        send: [{ send: 'text', to }],
        count: [{ recv: into, count: -1 }],
      };
      for (const [name, all] of Object.entries(entries))
        for (const entry of all) assert.throws(() => world.batch([{ send: data, to }, entry as never]), naming(name));
      assert.throws(() => world.batch({} as never), naming('entries'));
      await assert.rejects(world.batch([{ send: data, to }]).wait(), { message: /has not been started/ });
      assert.deepEqual(await world.batch([]).start().wait(), []);
      assert.equal((await world.sendrecv(data, { to, tag: 7, into, intoTag: ANY_TAG })).tag, 7);
    },
  },
  {
    name: 'exchanges: an entry whose buffer is gone fails alone',
    needs: { ranks: 1 },
    async run({ world }) {
      const to = otherOf(world);
      const [plain, strided, into] = [new Uint8Array(32), new Uint8Array(32), new Uint8Array(8)];
      const batch = world.batch([
        { send: plain, to },
        { send: strided, to, type: columnOf(2) },
        { send: pattern(8, 1), to },
        { recv: into, from: to },
      ]);
      structuredClone(null, { transfer: [plain.buffer, strided.buffer] });
      await rejectsWith('INVALID_ARGUMENT', batch.start().wait());
      assertPattern(into, 1);
    },
  },
  {
    name: 'exchanges: sendrecv and batch move strided device memory',
    needs: { ranks: 1, accelerator: true },
    async run({ runtime, world }) {
      const peer = otherOf(world);
      const [type, grid, copy] = [columnOf(64), runtime.allocDevice(1024), new Uint8Array(1024)];
      const batch = world.batch([
        { recv: grid, from: peer, type, base: 8 },
        { send: grid, to: peer, type },
      ]);
      for (const round of range(3)) {
        runtime.typerep.copy(pattern(1024, round + world.rank), grid);
        if (round < 2) await batch.start().wait();
        else await world.sendrecv(grid, { to: peer, type, into: grid, intoType: type, intoBase: 8 });
        runtime.typerep.copy(grid, copy);
        assertBytes(copy, withColumn(pattern(1024, round + world.rank), pattern(1024, round + peer)));
      }
    },
  },
  {
    name: 'exchanges: a batch that waits for a rank which dies fails with PEER_LOST',
    departing: [1],
    async run({ world, meet }) {
      const peer = otherOf(world);
      const batch = world.batch([
        { recv: new Uint8Array(8), from: peer },
        { send: new Uint8Array(8), to: peer },
      ]);
      await batch.start().wait();
      await meet();
      if (world.rank === 1) die();
      await rejectsWith('PEER_LOST', batch.start().wait());
    },
  },
];
