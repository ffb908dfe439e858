import assert from 'node:assert/strict';
import { types, type BorrowedMessage } from '../../../index';
import type { Scenario } from '../scenario';
import {
  assertBytes,
  assertPattern,
  fill,
  KiB,
  largeSize,
  pattern,
  protocolSizes,
  range,
  rejectsWith,
  throwsWith,
} from '../tools';

export const BORROWING: Scenario[] = [
  {
    name: 'borrowing: a message of any protocol, memory and layout stays intact until it is released',
    needs: { ranks: 1 },
    async run({ runtime, world, attributes, pair }) {
      const sizes = [0, ...protocolSizes(attributes)];
      const everyOther = types.vector({ count: 100, blockLength: 1, stride: 2, of: types.byte });
      await pair(
        async ({ peer }) => {
          for (const size of sizes) {
            const buffers = [runtime.alloc(size + 3).subarray(3), new Uint8Array(size), new Uint8Array(size)];
            await Promise.all(buffers.map((data, tag) => world.send(fill(data, tag), { to: peer, tag })));
          }
          await world.send(pattern(200, 1), { to: peer, type: everyOther });
          await world.send(runtime.alloc(largeSize(attributes)), { to: peer });
        },
        async ({ peer }) => {
          for (const size of sizes) {
            const frames = await Promise.all(range(3).map(() => world.recvMessage({ borrow: true })));
            for (const [index, frame] of frames.entries()) {
              assert.deepEqual([frame.source, frame.tag], [peer, index]);
              assertBytes(frame.data, pattern(size, index));
              frame.release();
              frame[Symbol.dispose]();
              throwsWith('CLOSED', () => frame.data);
            }
          }
          for await (const frame of world.messages({ borrow: true })) {
            assertBytes(
              frame.data,
              pattern(200, 1).filter((_, at) => at % 2 === 0),
            );
            frame.release();
            break;
          }
          await rejectsWith('INVALID_ARGUMENT', world.recvMessage({ borrow: 1 as never }));
          await rejectsWith('TRUNCATED', world.recvMessage({ borrow: true, maxBytes: 100 }));
          await rejectsWith('TIMEOUT', world.recvMessage({ borrow: true, timeout: 1 }));
        },
      );
    },
  },
  {
    name: 'borrowing: a message from a device is lent from the host',
    needs: { ranks: 1, accelerator: true },
    async run({ runtime, world, attributes }) {
      const data = runtime.allocDevice(largeSize(attributes));
      runtime.typerep.copy(pattern(data.byteLength, 1), data);
      const sent = world.send(data, { to: world.size - 1 - world.rank });
      const frame = await world.recvMessage({ borrow: true });
      assertPattern(frame.data, 1);
      frame.release();
      await sent;
    },
  },
  {
    name: 'borrowing: past the limit a receive waits for a release, and then reuses that buffer',
    needs: { ranks: 1 },
    params: { messaging_unexpected_limit: 256 * KiB },
    async run({ world, pair }) {
      const group = world.dup();
      await pair(
        ({ peer }) => Promise.all(range(3).map((tag) => group.send(pattern(130 * KiB, tag), { to: peer }))),
        async () => {
          const borrow = (timeout?: number): Promise<BorrowedMessage> => group.recvMessage({ borrow: true, timeout });
          const [first, second] = [await borrow(), await borrow()];
          await group.probe();
          await rejectsWith('TIMEOUT', borrow(5));
          throwsWith('WOULD_DEADLOCK', () => group.recvMessageSync({ borrow: true }));
          const { buffer } = first.data;
          const waiting = borrow();
          first.release();
          const third = await waiting;
          assert.equal(third.data.buffer, buffer);
          assertPattern(third.data, 2);
          const last = rejectsWith('CLOSED', borrow());
          group.free();
          await last;
          assertPattern(second.data, 1);
        },
      );
    },
  },
];
