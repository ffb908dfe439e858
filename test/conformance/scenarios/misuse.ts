import assert from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';
import type { Scenario } from '../scenario';
import { assertBytes, fill, largeSize, outcomeOf, pattern, protocolSizes, rejectsWith } from '../tools';

type Untyped = Record<string, (...args: unknown[]) => Promise<unknown>>;

const NOT_INDICES = [NaN, 0.5, -2, 2 ** 31, Infinity, '0', null, 0n, {}];
const SPOILERS = {
  detached: (buffer: ArrayBuffer) => structuredClone(buffer, { transfer: [buffer] }),
  shrunk: (buffer: ArrayBuffer) => buffer.resize(1),
};

const spoilable = (size: number) => new Uint8Array(new ArrayBuffer(size, { maxByteLength: size }), 0, size);

export const MISUSE: Scenario[] = [
  {
    name: 'misuse: a wrong argument is rejected by name, and sends nothing',
    needs: { ranks: 1 },
    async run({ world }) {
      const to = world.size - 1 - world.rank;
      const data = new Uint8Array(8);
      const refuses = (argument: string, method: string, ...args: unknown[]) =>
        assert.rejects(
          (world as unknown as Untyped)[method](...args),
          { code: 'INVALID_ARGUMENT', message: new RegExp(`\`${argument}\``) },
          `${method} accepted a wrong ${argument}`,
        );
      for (const wrong of [...NOT_INDICES, world.size]) {
        await refuses('to', 'send', data, { to: wrong });
        await refuses('from', 'recv', data, { from: wrong });
        await refuses('from', 'probe', { from: wrong });
      }
      for (const tag of NOT_INDICES) {
        await refuses('tag', 'send', data, { to, tag });
        await refuses('tag', 'recvMessage', { tag });
      }
      for (const wrong of [undefined, null, 'text', 8, [1, 2], { byteLength: 8 }]) {
        await refuses('data', 'send', wrong, { to });
        await refuses('into', 'recv', wrong);
      }
      for (const wrong of [NaN, -1, '5']) {
        await refuses('timeout', 'send', data, { to, timeout: wrong });
        await refuses('timeout', 'recv', data, { timeout: wrong });
        await refuses('signal', 'send', data, { to, signal: wrong });
        await refuses('maxBytes', 'recvMessage', { maxBytes: wrong });
      }
      await refuses('to', 'send', data, { to: -1 });
      await refuses('tag', 'send', data, { to, tag: -1 });
      await refuses('options', 'recv', data, 1);
    },
  },
  {
    name: 'misuse: a buffer that shrinks in the middle of a get or a receive fails it, and crashes nothing',
    async run({ world, attributes, meet }) {
      const size = largeSize(attributes);
      const window = await world.allocateWindow(size);
      const shrinkSoon = async (into: Uint8Array<ArrayBuffer>, pending: Promise<unknown>, turns: number) => {
        const outcome = outcomeOf(pending);
        for (let turn = 0; turn < turns; turn++) await setImmediate();
        into.buffer.resize(0);
        assert.match(await outcome, /^(ok|INVALID_ARGUMENT)$/);
      };
      for (const turns of [0, 1, 2, 4]) {
        const [got, received] = [spoilable(size), spoilable(size)];
        if (world.rank === 0) {
          await world.send(pattern(size, turns), { to: 1 });
          continue;
        }
        await shrinkSoon(got, window.get(got, { from: 0 }), turns);
        await world.probe();
        await shrinkSoon(received, world.recv(received), turns);
      }
      await meet();
      await window.close();
    },
  },
  ...Object.entries(SPOILERS).flatMap(([spoilt, spoil]): Scenario[] => [
    {
      name: `misuse: a receive whose buffer is ${spoilt} before its match rejects, and messages flow on`,
      needs: { ranks: 1 },
      async run({ world, attributes, pair }) {
        const sizes = protocolSizes(attributes);
        await pair(
          async ({ peer, meet }) => {
            for (const size of sizes) {
              await meet();
              await Promise.all([1, 2].map((tag) => world.send(pattern(size, tag), { to: peer, tag })));
            }
          },
          async ({ meet }) => {
            for (const size of sizes) {
              const into = spoilable(size);
              const refused = rejectsWith('INVALID_ARGUMENT', world.recv(into, { tag: 1 }));
              spoil(into.buffer);
              await Promise.all([refused, meet()]);
              assertBytes((await world.recvMessage({ tag: 2 })).data, pattern(size, 2));
              // The message need not be consumed by a receive that could not hold it.
              if (world.peek({ tag: 1 })) assertBytes((await world.recvMessage({ tag: 1 })).data, pattern(size, 1));
            }
          },
        );
      },
    },
    {
      name: `misuse: a send whose buffer is ${spoilt} before its match fails at both ends, and messages flow on`,
      needs: { ranks: 1 },
      async run({ world, attributes, pair }) {
        const size = attributes.eagerLimit + 1;
        await pair(
          async ({ peer, meet }) => {
            const data = fill(spoilable(size), 1);
            const sent = outcomeOf(world.send(data, { to: peer }));
            await meet();
            spoil(data.buffer);
            await meet();
            assert.equal(await sent, 'INVALID_ARGUMENT');
            await world.send(pattern(size, 2), { to: peer });
          },
          async ({ meet }) => {
            await world.probe();
            await meet();
            await meet();
            assert.notEqual(await outcomeOf(world.recvMessage()), 'ok');
            assertBytes((await world.recvMessage()).data, pattern(size, 2));
          },
        );
      },
    },
  ]),
];
