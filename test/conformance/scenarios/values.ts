import assert from 'node:assert/strict';
import { NO_RANK } from '../../../index';
import type { Scenario } from '../scenario';
import { assertPattern, KiB, largeSize, outcomeOf, pattern, range, rejectsWith, throwsWith } from '../tools';

/** Holds small and large arrays, of odd lengths, so that each large one needs padding. */
function sample(seed: number) {
  return {
    seed,
    kinds: new Map<unknown, unknown>([[new Date(seed), new Set([2n ** 70n, /x/g, undefined])]]),
    small: [Buffer.from('abc'), Int16Array.of(seed, -1), new DataView(pattern(5, seed).buffer, 1, 3)],
    large: [Buffer.from(pattern(20 * KiB + 1, seed)), Float64Array.from(range(4 * KiB + 1), (at) => at / 3 + seed)],
  };
}

export const VALUES: Scenario[] = [
  {
    name: 'values: they arrive as structured clones, in order among plain messages, with arrays of their own types',
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      const values = [undefined, null, 'text', sample(1), { bytes: pattern(largeSize(attributes), 2) }];
      await pair(
        async ({ peer }) => {
          await world.sendValue('nothing', { to: NO_RANK });
          await Promise.all([
            ...values.map((value, tag) => world.sendValue(value, { to: peer, tag })),
            world.send(pattern(9, 3), { to: peer }),
          ]);
        },
        async ({ peer }) => {
          for await (const message of world.values()) {
            assert.deepEqual(message, { value: values[message.tag], source: peer, tag: message.tag });
            if (message.tag === values.length - 1) break;
          }
          assertPattern((await world.recvMessage()).data, 3);
          assert.equal((await world.recvValue({ from: NO_RANK })).value, undefined);
        },
      );
    },
  },
  {
    name: 'values: one that is withdrawn, too long, no value or not clonable fails alone',
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      const large = [pattern(largeSize(attributes), 1)];
      await pair(
        async ({ peer: to, meet }) => {
          await rejectsWith('INVALID_ARGUMENT', world.sendValue({ run() {} }, { to }));
          await rejectsWith('TIMEOUT', world.sendValue(large, { to, timeout: 1 }));
          await meet();
          await world.sendValue(large, { to });
          await world.send(pattern(40, 1), { to });
          await world.sendValue('last', { to });
        },
        async ({ meet }) => {
          await meet();
          await rejectsWith('TRUNCATED', world.recvValue({ maxBytes: KiB }));
          await rejectsWith('MISMATCH', world.recvValue());
          assert.equal((await world.recvValue()).value, 'last');
        },
      );
    },
  },
  {
    name: 'values: those of concurrent senders never mix, and collectives of them may overlap',
    needs: { ranks: 3 },
    async run({ world }) {
      const { rank, size } = world;
      if (rank > 0) await Promise.all(range(3).map((tag) => world.sendValue(sample(10 * rank + tag), { to: 0, tag })));
      for (const { value, source, tag } of await Promise.all(range(rank ? 0 : 6).map(() => world.recvValue())))
        assert.deepEqual(value, sample(10 * source + tag));

      const rounds = range(size).map(async (root) => {
        const [broadcast, gathered, scattered] = await Promise.all([
          world.broadcastValue(rank === root ? sample(root) : null, { root }),
          world.gatherValues(sample(rank), { root }),
          world.scatterValues(rank === root ? range(size).map(sample) : null, { root }),
        ]);
        assert.deepEqual(broadcast, sample(root));
        assert.deepEqual(gathered, rank === root ? range(size).map(sample) : undefined);
        assert.deepEqual(scattered, sample(rank));
      });
      await Promise.all(rounds);
    },
  },
  {
    name: 'values: a rank that leaves a collective of them fails those that wait for it, and the next one works',
    needs: { ranks: 3 },
    async run({ world }) {
      const root = 0;
      const isRoot = world.rank === root;
      const failure = isRoot ? 'INVALID_ARGUMENT' : 'ABORTED';
      await rejectsWith(failure, world.broadcastValue(Symbol(), { root }));
      await rejectsWith(failure, world.scatterValues([1], { root }));
      const gather = world.gatherValues(world.rank === 2 ? Symbol() : 1, { root });
      assert.equal(await outcomeOf(gather), ['ABORTED', 'ok', 'INVALID_ARGUMENT'][world.rank]);
      const tooLong = world.broadcastValue(sample(1), { root, maxBytes: KiB });
      assert.equal(await outcomeOf(tooLong), isRoot ? 'ok' : 'TRUNCATED');
      assert.equal(await world.broadcastValue(world.rank, { root: 2 }), 2);
    },
  },
  {
    name: 'values: the Sync forms do the same',
    needs: { sync: true },
    async run({ world }) {
      const { rank } = world;
      if (rank === 0) world.sendValueSync(sample(1), { to: 1, tag: 4 });
      else assert.deepEqual(world.recvValueSync(), { value: sample(1), source: 0, tag: 4 });
      throwsWith('TIMEOUT', () => world.recvValueSync({ timeout: 1 }));
      assert.deepEqual(world.broadcastValueSync(sample(rank), { root: 1 }), sample(1));
      assert.deepEqual(world.gatherValuesSync(rank, { root: 0 }), rank === 0 ? [0, 1] : undefined);
      assert.equal(world.scatterValuesSync(['a', 'b'], { root: 0 }), 'ab'[rank]);
    },
  },
];
