import assert from 'node:assert/strict';
import { once } from 'node:events';
import { PassThrough, Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { Scenario } from '../scenario';
import { assertBytes, KiB, MiB, pattern, range } from '../tools';

export const STREAMS: Scenario[] = [
  {
    name: 'streams: bytes go both ways in order, each way ends by itself, and a writer waits for its reader',
    async run({ world, pair, quick, sleep }) {
      const data = pattern(quick ? 300 * KiB : 3 * MiB, 1);
      const chunks = [...range(50).map((at) => data.subarray(at, at + 1)), data.subarray(50)];
      await pair(
        async ({ peer, meet }) => {
          const stream = world.stream({ to: peer, tag: 3 });
          const written = pipeline(Readable.from(chunks), stream);
          await sleep(20);
          assert(!stream.writableFinished);
          await meet();
          const [echo] = await Promise.all([buffer(stream), written]);
          assertBytes(echo, data);
        },
        async ({ peer, meet }) => {
          await meet();
          const stream = world.stream({ to: peer, tag: 3 });
          await pipeline(stream, new PassThrough(), stream);
        },
      );
    },
  },
  {
    name: 'streams: an error gets past unread data to the other end, and leaves nothing for the next with that tag',
    async run({ world, pair }) {
      await pair(
        async ({ peer }) => {
          const first = world.stream({ to: peer });
          first.write(pattern(2 * MiB, 1));
          await world.recvValue();
          first.destroy(Object.assign(new Error('the disk is full'), { code: 'ENOSPC' })).on('error', () => {});
          assert.equal(await text(world.stream({ to: peer }).end('ping')), 'pong');
        },
        async ({ peer }) => {
          const first = world.stream({ to: peer });
          await once(first, 'readable');
          const [[error]] = await Promise.all([once(first, 'error'), world.sendValue('stuck', { to: peer })]);
          assert.deepEqual([error.message, error.code], ['the disk is full', 'ENOSPC']);
          const second = world.stream({ to: peer });
          assert.equal(await text(second), 'ping');
          await once(second.end('pong'), 'close');
        },
      );
    },
  },
];
