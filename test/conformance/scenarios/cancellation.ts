import assert from 'node:assert/strict';
import { once } from 'node:events';
import { PassThrough, Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { getEventListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import type { Scenario } from '../scenario';
import {
  assertBytes,
  assertPattern,
  assertUntouched,
  largeSize,
  MiB,
  outcomeOf,
  pattern,
  protocolSizes,
  range,
  rejectsWith,
  seededRandom,
} from '../tools';

const LAST = 1_000_000;

/** A signal that aborts a few turns of the event loop from now. */
function abortAfter(turns: number): AbortSignal {
  const controller = new AbortController();
  void (async () => {
    await undefined;
    for (let turn = 0; turn < turns; turn++) await setImmediate();
    controller.abort();
  })();
  return controller.signal;
}

export const CANCELLATION: Scenario[] = [
  {
    name: 'cancellation: an iteration that is ended while it waits finishes, and takes no later message',
    needs: { ranks: 1 },
    async run({ world, meet }) {
      const iterator = world.messages();
      const waiting = iterator.next();
      assert.deepEqual([(await iterator.return()).done, (await waiting).done], [true, true]);

      const stream = Readable.from(world.messages()).resume();
      await setImmediate();
      await once(stream.destroy(), 'close');

      const controller = new AbortController();
      const sink = new PassThrough({ objectMode: true });
      const piped = pipeline(Readable.from(world.messages()), sink, { signal: controller.signal });
      await setImmediate();
      controller.abort();
      await assert.rejects(piped, { name: 'AbortError' });

      await meet();
      await world.send(new Uint8Array(1), { to: world.size - 1 - world.rank, tag: 7 });
      assert.equal((await world.recvMessage()).tag, 7);
    },
  },
  {
    name: 'cancellation: an unmatched receive or probe times out or aborts, and the next message is not lost to it',
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      const sizes = protocolSizes(attributes);
      await pair(
        async ({ peer, meet }) => {
          await meet();
          for (const size of sizes) await world.send(pattern(size, size), { to: peer });
        },
        async ({ peer, meet }) => {
          const into = new Uint8Array(largeSize(attributes));
          for (const from of [peer, undefined]) {
            for (const timeout of [0, 2]) await rejectsWith('TIMEOUT', world.recv(into, { from, timeout }));
            await rejectsWith('TIMEOUT', world.recvMessage({ from, timeout: 1 }));
            await rejectsWith('TIMEOUT', world.probe({ from, timeout: 1 }));
            await rejectsWith('ABORTED', world.recv(into, { from, signal: abortAfter(2) }));
            await rejectsWith('ABORTED', world.recvMessage({ from, signal: AbortSignal.timeout(1) }));
            await rejectsWith('ABORTED', world.probe({ from, signal: abortAfter(0) }));
          }
          await meet();
          for (const size of sizes) assertBytes((await world.recvMessage()).data, pattern(size, size));
          assertUntouched(into);
        },
      );
    },
  },
  {
    name: 'cancellation: a signal that is already aborted starts nothing',
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      const signal = AbortSignal.abort();
      await pair(
        async ({ peer }) => {
          for (const size of protocolSizes(attributes)) {
            await rejectsWith('ABORTED', world.send(pattern(size, 1), { to: peer, signal }));
          }
          await world.send(pattern(4, 2), { to: peer });
        },
        async () => {
          const into = new Uint8Array(4);
          await world.probe();
          await rejectsWith('ABORTED', world.recv(into, { signal }));
          assertUntouched(into);
          await world.recv(into);
          assertPattern(into, 2);
        },
      );
    },
  },
  {
    name: 'cancellation: a long send that no receive has matched is withdrawn, and its neighbours keep their order',
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      const size = largeSize(attributes);
      await pair(
        async ({ peer, meet }) => {
          const controller = new AbortController();
          const sends = [{}, { signal: controller.signal }, { timeout: 1 }, {}].map((options, tag) =>
            outcomeOf(world.send(pattern(size, tag), { to: peer, tag, ...options })),
          );
          await meet();
          controller.abort();
          assert.deepEqual(await Promise.all(sends.slice(1, 3)), ['ABORTED', 'TIMEOUT']);
          await meet();
          assert.deepEqual(await Promise.all([sends[0], sends[3]]), ['ok', 'ok']);
        },
        async ({ meet }) => {
          await world.probe({ tag: 3 });
          await meet();
          await meet();
          for (const tag of [0, 3]) assertBytes((await world.recvMessage()).data, pattern(size, tag));
        },
      );
    },
  },
  {
    name: 'cancellation: a send that is matched completes, whatever its signal says',
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      const size = largeSize(attributes);
      await pair(
        async ({ peer, meet }) => {
          // A send that is still waiting for its connection has not started.
          await world.send(new Uint8Array(0), { to: peer, tag: 1 });
          await meet();
          await world.send(pattern(size, 0), { to: peer, signal: abortAfter(0) });
        },
        async ({ meet }) => {
          const received = world.recvMessage({ tag: 0 });
          await world.recvMessage({ tag: 1 });
          await meet();
          assertBytes((await received).data, pattern(size, 0));
        },
      );
    },
  },
  {
    name: 'cancellation: a receive that is matched completes, whatever its timeout and signal say',
    needs: { ranks: 1 },
    async run({ world, attributes, pair, quick }) {
      const size = Math.max(largeSize(attributes), quick ? 0 : 4 * MiB);
      await pair(
        ({ peer }) => Promise.all([0, 1].map((tag) => world.send(pattern(size, tag), { to: peer, tag }))),
        async () => {
          const into = new Uint8Array(size);
          await world.probe({ tag: 1 });
          await world.recv(into, { timeout: 0 });
          assertPattern(into, 0);
          await world.recv(into, { signal: abortAfter(0) });
          assertPattern(into, 1);
        },
      );
    },
  },
  {
    name: 'cancellation: racing aborts and timeouts at both ends lose, repeat and reorder nothing',
    needs: { ranks: 1 },
    async run({ world, attributes, pair, quick }) {
      const sizes = protocolSizes(attributes);
      const sizeOf = (tag: number) => sizes[tag % sizes.length];
      const cancelling = (random: (below: number) => number) =>
        random(2) ? { signal: abortAfter(random(6)) } : { timeout: random(3) / 2 };
      await pair(
        async ({ peer }) => {
          const random = seededRandom(3);
          const sent: number[] = [];
          for (const burst of range(quick ? 3 : 12)) {
            const tags = range(6).map((index) => 6 * burst + index);
            const outcomes = await Promise.all(
              tags.map(async (tag) => {
                const data = pattern(sizeOf(tag), tag);
                const outcome = await outcomeOf(world.send(data, { to: peer, tag, ...cancelling(random) }));
                data.fill(0);
                return outcome;
              }),
            );
            for (const outcome of outcomes) assert.match(outcome, /^(ok|ABORTED|TIMEOUT)$/);
            sent.push(...tags.filter((_, index) => outcomes[index] === 'ok'));
          }
          await world.send(Int32Array.from(sent), { to: peer, tag: LAST });
        },
        async () => {
          const random = seededRandom(4);
          const received: number[] = [];
          const into = new Uint8Array(Math.max(1024, ...sizes));
          for (;;) {
            const receive = world.recv(into, cancelling(random));
            const outcome = await outcomeOf(receive);
            if (outcome === 'ok') {
              const { tag, bytes } = await receive;
              if (tag === LAST) return assert.deepEqual(received, [...new Int32Array(into.buffer, 0, bytes / 4)]);
              assertBytes(into.subarray(0, bytes), pattern(sizeOf(tag), tag), `message ${tag}`);
              received.push(tag);
              into.fill(0, 0, bytes);
            } else {
              assert.match(outcome, /^(ABORTED|TIMEOUT)$/);
              assertUntouched(into.subarray(0, 1024));
            }
          }
        },
      );
    },
  },
  {
    name: 'cancellation: a signal that many operations share gathers no listeners',
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      const { signal } = new AbortController();
      const sizes = protocolSizes(attributes);
      await pair(
        ({ peer }) => Promise.all(sizes.map((size) => world.send(new Uint8Array(size), { to: peer, signal }))),
        () => Promise.all(sizes.map(() => world.recvMessage({ signal }))),
      );
      assert(getEventListeners(signal, 'abort').length <= 1);
    },
  },
];
