import assert from 'node:assert/strict';
import { once } from 'node:events';
import type { Communicator, RequestHandler, ServeOptions } from '../../../index';
import type { Scenario, Side } from '../scenario';
import { assertPattern, die, fill, KiB, largeSize, pattern, protocolSizes, range, rejectsWith } from '../tools';

/** Serves until the other side meets this one. */
async function serveUntilMeeting<T>(
  world: Communicator,
  side: Side,
  handler: RequestHandler<T>,
  limits?: ServeOptions,
) {
  const stop = new AbortController();
  const served = world.serve(handler, { ...limits, signal: stop.signal });
  await side.meet();
  stop.abort();
  await served;
}

export const REQUESTS: Scenario[] = [
  {
    name: 'requests: many are in flight and answered in any order, and no more run at once than the server allows',
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      const sizes = protocolSizes(attributes);
      await pair(
        async ({ peer: to, meet }) => {
          const ask = async (seed: number) => {
            const bytes = pattern(sizes[seed % sizes.length], seed);
            const reply = await world.request<Uint8Array>({ seed, bytes }, { to });
            assert.equal(reply.length, bytes.length);
            assertPattern(reply, seed + 1);
          };
          await Promise.all(range(9).map(ask));
          await meet();
        },
        async (side) => {
          // Every reply comes from this one array.
          const scratch = new Uint8Array(Math.max(...sizes));
          let running = 0;
          const waiting: (() => void)[] = [];
          const handler = async ({ seed, bytes }: { seed: number; bytes: Uint8Array }) => {
            assertPattern(bytes, seed);
            const turn = new Promise<void>((resolve) => waiting.push(resolve));
            assert(++running <= 3);
            if (waiting.length === 3) for (const resume of waiting.splice(0).reverse()) setImmediate(resume);
            await turn;
            running--;
            return fill(scratch.subarray(0, bytes.length), seed + 1);
          };
          await serveUntilMeeting(world, side, handler, { concurrency: 3 });
        },
      );
    },
  },
  {
    name: "requests: a handler's error and either side's limit reach the caller, and the next request works",
    needs: { ranks: 1 },
    async run({ world, pair }) {
      await pair(
        async ({ peer: to, meet }) => {
          const error = { name: 'NoSuchUser', message: 'nobody has id 7', code: 'ENOUSER', remote: true };
          await assert.rejects(world.request('throw', { to }), error);
          await rejectsWith('INVALID_ARGUMENT', world.request('unclonable', { to }));
          await rejectsWith('TRUNCATED', world.request(pattern(20 * KiB, 1), { to }));
          await rejectsWith('TRUNCATED', world.request(pattern(200, 1), { to, maxBytes: 100 }));
          assert.equal(await world.request(5n, { to }), 5n);
          await meet();
        },
        (side) => {
          const handler = (value: unknown) => {
            if (value !== 'throw') return value === 'unclonable' ? handler : value;
            throw Object.assign(new RangeError('nobody has id 7'), { name: 'NoSuchUser', code: 'ENOUSER' });
          };
          return serveUntilMeeting(world, side, handler, { maxBytes: KiB });
        },
      );
    },
  },
  {
    name: "requests: cancelling aborts the handler's signal, and one that was cancelled before its turn never runs",
    needs: { ranks: 1 },
    async run({ world, attributes, pair }) {
      await pair(
        async ({ peer: to, meet }) => {
          const cancel = new AbortController();
          const running = world.request('wait', { to, signal: cancel.signal });
          await world.recvValue();
          for (const size of protocolSizes(attributes))
            await rejectsWith('TIMEOUT', world.request(pattern(size, 1), { to, timeout: 1 }));
          cancel.abort();
          await rejectsWith('ABORTED', running);
          assert.deepEqual(await world.request('report', { to }), ['wait', 'ABORTED', 'report']);
          await meet();
        },
        (side) => {
          const seen: unknown[] = [];
          const handler: RequestHandler = async (value, { signal, source }) => {
            seen.push(value);
            if (value !== 'wait') return seen;
            await Promise.all([once(signal, 'abort'), world.sendValue('running', { to: source })]);
            return seen.push(signal.reason.code);
          };
          return serveUntilMeeting(world, side, handler, { concurrency: 1 });
        },
      );
    },
  },
  {
    name: 'requests: a dead server rejects all that are pending, and a dead caller aborts its handlers',
    departing: [1],
    async run({ world, attributes }) {
      const to = 1 - world.rank;
      if (world.rank === 1) {
        void world.request('wait', { to });
        await world.recvValue();
        die();
      }
      let signal: AbortSignal | undefined;
      const served = world.serve((_, context) => {
        signal = context.signal;
        void world.sendValue('die', { to });
        return new Promise(() => {});
      });
      const requests = [1, largeSize(attributes)].map((size) => world.request(pattern(size, 1), { to }));
      await Promise.all(requests.map((request) => rejectsWith('PEER_LOST', request)));
      await served;
      assert.equal(signal?.reason.code, 'PEER_LOST');
    },
  },
];
