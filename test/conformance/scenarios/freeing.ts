import assert from 'node:assert/strict';
import type { Scenario } from '../scenario';
import { assertPattern, largeSize, outcomeOf, pattern, range, rejectsWith, throwsWith } from '../tools';

export const FREEING: Scenario[] = [
  {
    name: 'free: waiting receives and later calls fail with CLOSED, and what was sent still arrives',
    async run({ world, attributes, meet }) {
      const peer = 1 - world.rank;
      const sizes = [8, largeSize(attributes)];
      const group = world.dup();
      const data = new Uint8Array(8);
      await group.sendrecv(data, { to: peer, into: data });
      const batch = group.batch([{ recv: data, from: peer, tag: 9 }]);
      const waiting = [group.recv(data, { tag: 9 }), group.probe({ tag: 9 }), batch.start().wait()].map(outcomeOf);
      const iteration = group.messages({ tag: 9 }).next();
      const sends = world.rank === 0 ? sizes.map((size) => group.send(pattern(size, 1), { to: 1 })) : [];
      if (world.rank === 0) group.free();
      await meet();
      if (world.rank === 1) for (const size of sizes) assert.equal((await group.recvMessage()).data.length, size);
      group.free();
      await Promise.all(sends);
      assert.deepEqual(await Promise.all(waiting), ['CLOSED', 'CLOSED', 'CLOSED']);
      assert.equal((await iteration).done, true);
      await rejectsWith('CLOSED', group.send(data, { to: peer }));
      await rejectsWith('CLOSED', group.recv(data, { from: peer }));
      await rejectsWith('CLOSED', group.sendrecv(data, { to: peer, into: data }));
      await rejectsWith('CLOSED', group.barrier());
      throwsWith('CLOSED', () => batch.start());
      throwsWith('CLOSED', () => group.peek());
      throwsWith('CLOSED', () => group.dup());
      throwsWith('INVALID_ARGUMENT', () => world.free());
    },
  },
  {
    name: 'free: a message for a freed communicator, early or late, reaches no other and is not kept',
    async run({ runtime, world, attributes, meet }) {
      const peer = 1 - world.rank;
      for (const round of range(4)) {
        const derive = () => (round < 2 ? world.dup() : world.strided({ start: 0, size: 2 })!);
        const [old, isLate] = [derive(), round % 2 === 1];
        if (world.rank === 1 && isLate) old.free();
        await meet();
        if (world.rank === 0) {
          await old.send(pattern(8, 1), { to: 1 });
          await rejectsWith('CLOSED', old.send(pattern(largeSize(attributes), 1), { to: 1, tag: 1 }));
        } else if (!isLate) await old.probe({ tag: 1 });
        old.free();

        const successor = derive();
        const into = new Uint8Array(8);
        await successor.sendrecv(pattern(8, 2), { to: peer, into });
        assertPattern(into, 2);
        assert.equal(runtime.stats().messaging_unexpected_bytes, 0);
        successor[Symbol.dispose]();
        await meet();
      }
    },
  },
  {
    name: 'free: sends that are still waiting for credit arrive in order',
    params: { messaging_unexpected_limit: 256 * 1024 },
    async run({ world, meet }) {
      const [first, second] = [world.dup(), world.dup()];
      const tags = range(1500);
      if (world.rank === 0) {
        const sends = tags.map((tag) => first.send(pattern(8, 1), { to: 1, tag }));
        first.free();
        sends.push(second.send(pattern(8, 2), { to: 1 }));
        await Promise.all([...sends, meet()]);
      } else {
        await meet();
        for (const tag of tags) assert.equal((await first.recvMessage()).tag, tag);
        assertPattern((await second.recvMessage()).data, 2);
      }
      for (const group of [first, second]) group.free();
    },
  },
];
