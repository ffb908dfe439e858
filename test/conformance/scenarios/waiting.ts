import assert from 'node:assert/strict';
import type { Scenario } from '../scenario';
import {
  assertBytes,
  assertPattern,
  assertUntouched,
  block,
  largeSize,
  pattern,
  protocolSizes,
  range,
  seededRandom,
  throwsWith,
} from '../tools';
import { boundarySizes } from './delivery';

export const WAITING: Scenario[] = [
  {
    name: 'sync: sizes round every limit go there and back',
    needs: { sync: true },
    async run({ world, attributes }) {
      const peer = 1 - world.rank;
      for (const size of boundarySizes(attributes)) {
        const into = new Uint8Array(size);
        if (world.rank === 0) world.sendSync(pattern(size, size), { to: peer, tag: 2 });
        assert.deepEqual({ ...world.recvSync(into, { from: peer }) }, { source: peer, tag: 2, bytes: size });
        assertPattern(into, size);
        if (world.rank === 1) world.sendSync(into, { to: peer, tag: 2 });
      }
    },
  },
  {
    name: 'sync: probe, recvMessage, TIMEOUT and TRUNCATED behave as with promises',
    needs: { sync: true },
    async run({ world, attributes, meet }) {
      const into = new Uint8Array(4);
      throwsWith('TIMEOUT', () => world.recvSync(into, { timeout: 2 }));
      throwsWith('TIMEOUT', () => world.probeSync({ timeout: 0 }));
      throwsWith('TIMEOUT', () => world.recvMessageSync({ timeout: 1 }));
      await meet();
      assertUntouched(into);
      for (const bytes of protocolSizes(attributes)) {
        if (world.rank === 0) {
          for (const tag of [1, 2]) world.sendSync(pattern(bytes, tag), { to: 1, tag });
          continue;
        }
        throwsWith('TRUNCATED', () => world.recvSync(into));
        assert.deepEqual({ ...world.probeSync() }, { source: 0, tag: 2, bytes });
        assertBytes(world.recvMessageSync().data, pattern(bytes, 2));
      }
    },
  },
  {
    name: 'sync: a blocking call advances the promises that are pending, and keeps their order',
    needs: { ranks: 1, sync: true },
    async run({ world, attributes }) {
      const peer = world.size - 1 - world.rank;
      for (const size of protocolSizes(attributes)) {
        const first = world.recvMessage({ from: peer });
        const sends = [1, 2].map((seed) => world.send(pattern(size, seed), { to: peer }));
        assertBytes(world.recvMessageSync({ from: peer }).data, pattern(size, 2));
        assertBytes((await first).data, pattern(size, 1));
        await Promise.all(sends);
      }
    },
  },
  {
    name: 'sync: over a transport on the event loop, blocking calls throw at once and move nothing',
    needs: { capabilities: ['eventLoop'] },
    async run({ world }) {
      const peer = 1 - world.rank;
      const data = new Uint8Array(8);
      throwsWith('WOULD_DEADLOCK', () => world.sendSync(data, { to: peer }));
      throwsWith('WOULD_DEADLOCK', () => world.recvSync(data, { from: peer }));
      throwsWith('WOULD_DEADLOCK', () => world.recvMessageSync());
      throwsWith('WOULD_DEADLOCK', () => world.probeSync());
      const [{ tag }] = await Promise.all([world.recv(data), world.send(pattern(8, 0), { to: peer, tag: 1 })]);
      assert.equal(tag, 1);
    },
  },
  ...[false, true].map((sync): Scenario => ({
    name: `waiting: no wake-up is missed, whenever a message finds a ${sync ? 'blocked' : 'waiting'} rank`,
    needs: { sync },
    async run({ world, quick }) {
      const peer = 1 - world.rank;
      const random = seededRandom(5 + world.rank);
      const ball = new Int32Array(1);
      for (const round of range(quick ? 30 : 200)) {
        if (round % 2 === world.rank) {
          // From well within the spin to well into the sleep.
          block(2 ** random(12) / 500);
          await world[sync ? 'sendSync' : 'send'](Int32Array.of(round), { to: peer });
        } else {
          await world[sync ? 'recvSync' : 'recv'](ball, { from: peer });
          assert.equal(ball[0], round);
        }
      }
    },
  })),
  {
    name: 'waiting: a sender that is asleep for want of room wakes when its receiver returns',
    async run({ world, attributes, ms, quick }) {
      const size = attributes.eagerLimit;
      const seeds = range(quick ? 100 : 400);
      if (world.rank === 0) {
        for (const seed of seeds) await world.send(pattern(size, seed), { to: 1 });
        return;
      }
      block(ms(100));
      for (const seed of seeds) assertBytes((await world.recvMessage()).data, pattern(size, seed));
    },
  },
  {
    name: 'waiting: transfers finish while the program awaits only a timer',
    needs: { ranks: 1 },
    async run({ world, attributes, sleep }) {
      const peer = world.size - 1 - world.rank;
      const into = new Uint8Array(largeSize(attributes));
      let done = false;
      void Promise.all([world.send(pattern(into.length, 6), { to: peer }), world.recv(into)]).then(() => (done = true));
      while (!done) await sleep(10);
      assertPattern(into, 6);
    },
  },
  {
    name: 'waiting: timers run while messages flow without a pause',
    needs: { ranks: 1 },
    async run({ world, pair }) {
      const exchange = async (peer: number, serves: boolean) => {
        // Whether each side's timer has run. A starved one keeps this going for ever.
        const rung = new Uint8Array(2);
        let mine = 0;
        setTimeout(() => (mine = 1), 10);
        while (!(rung[0] && rung[1])) {
          if (serves) await world.send(Uint8Array.of(mine, 0), { to: peer, tag: 0 });
          await world.recv(rung, { from: peer, tag: Number(serves) });
          if (!serves) await world.send(rung.fill(mine, 1), { to: peer, tag: 1 });
        }
      };
      await pair(
        ({ peer }) => exchange(peer, true),
        ({ peer }) => exchange(peer, false),
      );
    },
  },
  ...[false, true].map((sync): Scenario => ({
    name: `waiting: a ${sync ? 'blocked' : 'waiting'} rank sleeps instead of spinning`,
    needs: { sync },
    async run({ world, sleep, ms }) {
      const WAIT = 150;
      // The runtime's own threads compile and collect now and then, so one quiet wait in a few is enough.
      for (let attempt = 1; ; attempt++) {
        if (world.rank === 0) {
          await sleep(WAIT);
          await world.send(new Uint8Array(0), { to: 1 });
          if ((await world.recvMessage()).tag === 1) return;
          continue;
        }
        const before = process.cpuUsage();
        await world[sync ? 'recvMessageSync' : 'recvMessage']();
        const { user, system } = process.cpuUsage(before);
        const share = (user + system) / 1000 / ms(WAIT);
        await world.send(new Uint8Array(0), { to: 0, tag: Number(share < 0.15) });
        if (share < 0.15) return;
        assert(attempt < 5, `waiting used ${Math.round(100 * share)}% of a core`);
      }
    },
  })),
  {
    name: 'waiting: a rank that is stopped is not declared dead',
    async run({ world, attributes, meet, sleep }) {
      const peer = 1 - world.rank;
      const size = largeSize(attributes);
      const pids = await meet(process.pid);
      if (world.rank === 1) await world.probe();
      else process.kill(pids[1], 'SIGSTOP');
      const exchanged = Promise.all([world.recvMessage(), world.send(pattern(size, world.rank), { to: peer })]);
      if (world.rank === 0) await Promise.race([exchanged, sleep(300)]).finally(() => process.kill(pids[1], 'SIGCONT'));
      assertBytes((await exchanged)[0].data, pattern(size, peer));
    },
  },
];
