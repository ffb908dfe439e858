import assert from 'node:assert/strict';
import { ANY_SOURCE, ANY_TAG, type MatchOptions, type Status } from '../../../index';
import type { Scenario } from '../scenario';
import {
  assertBytes,
  assertPattern,
  assertUntouched,
  block,
  pattern,
  protocolSizes,
  range,
  rejectsWith,
  seededRandom,
  shuffled,
} from '../tools';

const LARGEST_TAG = 2 ** 31 - 1;

export const MATCHING: Scenario[] = [
  {
    name: 'matching: a stream of small messages arrives whole and in order',
    needs: { ranks: 1 },
    async run({ world, pair, quick }) {
      const indices = range(quick ? 500 : 10_000);
      await pair(
        ({ peer }) => Promise.all(indices.map((index) => world.send(Int32Array.of(index, ~index), { to: peer }))),
        async ({ peer }) => {
          const into = new Int32Array(2);
          for (const index of indices) {
            await world.recv(into, { from: peer });
            assert(into[0] === index && into[1] === ~index, `message ${index} holds ${into}`);
          }
        },
      );
    },
  },
  {
    name: 'matching: messages keep their order across protocols, and receives theirs',
    needs: { ranks: 1 },
    async run({ world, attributes, pair, quick }) {
      const random = seededRandom(1);
      const choices = [0, ...protocolSizes(attributes)];
      const sizes = range(quick ? 16 : 48).map(() => choices[random(choices.length)]);
      await pair(
        ({ peer }) => Promise.all(sizes.map((size, seed) => world.send(pattern(size, seed), { to: peer, tag: 3 }))),
        async ({ peer }) => {
          const filters = [{}, { from: peer }, { tag: 3 }, { from: peer, tag: 3 }];
          const messages = await Promise.all(sizes.map(() => world.recvMessage(filters[random(filters.length)])));
          messages.forEach(({ data }, seed) => assertBytes(data, pattern(sizes[seed], seed), `message ${seed}`));
        },
      );
    },
  },
  {
    name: 'matching: a tag picks its message from those waiting, and ANY_TAG takes the oldest',
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      const tags = [5, 0, LARGEST_TAG, 5, 7];
      await pair(
        async ({ peer }) => {
          for (const size of protocolSizes(attributes)) {
            await Promise.all(tags.map((tag, seed) => world.send(pattern(size, seed), { to: peer, tag })));
          }
        },
        async ({ peer }) => {
          for (const size of protocolSizes(attributes)) {
            const into = new Uint8Array(size);
            const expect = async (tag: number, seed: number) => {
              assert.equal((await world.recv(into, { from: peer, tag })).tag, tags[seed]);
              assertPattern(into, seed);
            };
            await expect(7, 4);
            await expect(LARGEST_TAG, 2);
            await expect(5, 0);
            await expect(ANY_TAG, 1);
            await expect(ANY_TAG, 3);
          }
        },
      );
    },
  },
  {
    name: 'matching: a message goes to the oldest receive that fits it, wildcard or not',
    needs: { ranks: 1 },
    async run({ world, pair }) {
      await pair(
        async ({ peer, meet }) => {
          await meet();
          for (const [index, tag] of [1, 1, 1, 1, 1, 9].entries())
            await world.send(Uint8Array.of(index), { to: peer, tag });
        },
        async ({ peer: from, meet }) => {
          const filters = [{ from, tag: 9 }, { tag: 1 }, { from, tag: 1 }, {}, { from }, { from, tag: 1 }];
          const received = Promise.all(filters.map((filter) => world.recvMessage(filter)));
          await meet();
          assert.deepEqual(
            (await received).map(({ data }) => data[0]),
            [5, 0, 1, 2, 3, 4],
          );
        },
      );
    },
  },
  ...[false, true].map((sync): Scenario => ({
    name: `matching: a ${sync ? 'blocking ' : ''}receive whose message is there already passes no older receive or message`,
    needs: { sync },
    async run({ world, attributes, meet, ms }) {
      const [short, long] = protocolSizes(attributes);
      const receive = async (into: Uint8Array, filter: MatchOptions) =>
        sync ? world.recvSync(into, filter) : world.recv(into, filter);
      /** Rank 0 sends a message of each size, with its index as tag. Rank 1 does not look until they have come. */
      const afterArrivalOf = async (sizes: number[], check: () => Promise<void>) => {
        await meet();
        if (world.rank === 0) {
          await Promise.all(sizes.map((size, tag) => world.send(pattern(size, tag), { to: 1, tag })));
        } else {
          block(ms(20));
          await check();
        }
      };
      const expect = async (tag: number, filter: MatchOptions, bytes = short) => {
        const into = new Uint8Array(bytes + 1);
        assert.deepEqual({ ...(await receive(into, filter)) }, { source: 0, tag, bytes });
        assertPattern(into.subarray(0, bytes), tag);
        assertUntouched(into.subarray(bytes));
      };
      for (const filter of [{}, { from: 0 }]) {
        await afterArrivalOf([short, short], async () => {
          const [older] = await Promise.all([world.recvMessage(), expect(1, filter)]);
          assert.equal(older.tag, 0);
        });
        await afterArrivalOf([short, short, 0], async () => {
          await expect(1, { ...filter, tag: 1 });
          await expect(0, filter);
          await expect(2, filter, 0);
        });
        for (const tooLong of [3, long + 2]) {
          await afterArrivalOf([tooLong, 1], async () => {
            const into = new Uint8Array(2);
            await rejectsWith('TRUNCATED', receive(into, filter));
            assertPattern(into, 0);
            await expect(1, filter, 1);
          });
        }
      }
    },
  })),
  {
    name: 'matching: a status is not changed by later receives',
    needs: { sync: true },
    async run({ world }) {
      const expected = range(40).map((tag) => ({ source: 0, tag, bytes: tag % 7 }));
      const [into, statuses] = [new Uint8Array(8), [] as Status[]];
      for (const { tag, bytes } of expected) {
        if (world.rank === 0) await world.send(new Uint8Array(bytes), { to: 1, tag });
        else statuses.push(tag % 3 === 0 ? await world.recv(into) : world.recvSync(into));
        if (tag % 4 === 0) await world.barrier();
      }
      if (world.rank === 1) assert.deepEqual(statuses, expected);
    },
  },
  {
    name: 'matching: thousands of receives and of unexpected messages match in any order',
    needs: { ranks: 1 },
    async run({ world, pair, quick }) {
      const tags = range(quick ? 200 : 4000);
      const sendAll = (to: number) => Promise.all(tags.map((tag) => world.send(Int32Array.of(tag), { to, tag })));
      const receiveAll = async (from: number) => {
        const into = new Int32Array(tags.length);
        await Promise.all(shuffled(tags, 2).map((tag) => world.recv(into.subarray(tag, tag + 1), { from, tag })));
        assert.deepEqual([...into], tags);
      };
      await pair(
        async ({ peer, meet }) => {
          await meet();
          await sendAll(peer);
          await sendAll(peer);
        },
        async ({ peer, meet }) => {
          await Promise.all([receiveAll(peer), meet()]);
          await world.probe({ from: peer, tag: tags.length - 1 });
          await receiveAll(peer);
        },
      );
    },
  },
  {
    name: "matching: ANY_SOURCE names each message's sender, and keeps each sender's order",
    needs: { ranks: 3 },
    async run({ world, attributes }) {
      const sizes = range(4).flatMap(() => protocolSizes(attributes));
      if (world.rank > 0) {
        await Promise.all(sizes.map((size, tag) => world.send(pattern(size, 100 * world.rank + tag), { to: 0, tag })));
        return;
      }
      const counts = [0, 0, 0];
      for (let left = 2 * sizes.length; left > 0; left--) {
        const { data, source, tag } = await world.recvMessage({ from: ANY_SOURCE });
        assert.equal(tag, counts[source]++);
        assertBytes(data, pattern(sizes[tag], 100 * source + tag));
      }
    },
  },
  {
    name: "matching: a receive from one rank ignores another's message",
    needs: { ranks: 3 },
    async run({ world, meet }) {
      if (world.rank === 1) await world.send(Uint8Array.of(1), { to: 0 });
      if (world.rank === 0) await world.probe({ from: 1 });
      await meet();
      if (world.rank === 2) await world.send(Uint8Array.of(2), { to: 0 });
      if (world.rank > 0) return;
      for (const from of [2, 1]) assertBytes((await world.recvMessage({ from })).data, Uint8Array.of(from));
    },
  },
  {
    name: 'matching: probe waits for a message and peek does not, and both leave it there',
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      const sizes = [0, ...protocolSizes(attributes)];
      await pair(
        async ({ peer, meet }) => {
          for (const [tag, size] of sizes.entries()) {
            await meet();
            await world.send(pattern(size, tag), { to: peer, tag });
          }
        },
        async ({ peer, meet }) => {
          for (const [tag, bytes] of sizes.entries()) {
            assert.equal(world.peek(), null);
            const [first, second] = await Promise.all([world.probe({ from: peer, tag }), world.probe(), meet()]);
            for (const status of [first, second, world.peek(), world.peek({ from: peer, tag }), await world.probe()]) {
              assert.deepEqual({ ...status }, { source: peer, tag, bytes });
            }
            assert.equal(world.peek({ tag: tag + 1 }), null);
            assertBytes((await world.recvMessage()).data, pattern(bytes, tag));
          }
        },
      );
    },
  },
  {
    name: 'matching: peek alone makes enough progress to find a message',
    async run({ world, sleep }) {
      if (world.rank === 0) return world.send(pattern(5, 0), { to: 1 });
      while (!world.peek({ from: 0 })) await sleep(1);
      assertBytes((await world.recvMessage()).data, pattern(5, 0));
    },
  },
];
