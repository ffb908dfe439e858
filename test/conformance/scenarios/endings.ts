import assert from 'node:assert/strict';
import type { Scenario, ScenarioContext } from '../scenario';
import {
  assertBytes,
  assertUntouched,
  block,
  die,
  largeSize,
  MiB,
  outcomeOf,
  pattern,
  protocolSizes,
  range,
  rejectsWith,
  throwsWith,
} from '../tools';

const VICTIM = 2;

/** Rank 2 of three dies. Afterwards it must stay lost, and the other two must still reach each other. */
function loss(
  name: string,
  roles: Record<'victim' | 'survivor', (context: ScenarioContext) => Promise<unknown>>,
  sync = false,
): Scenario {
  return {
    name: `loss: ${name}`,
    needs: { ranks: 3, sync },
    departing: [VICTIM],
    async run(context) {
      const { world } = context;
      if (world.rank === VICTIM) return roles.victim(context).then(die);
      await roles.survivor(context);
      await rejectsWith('PEER_LOST', world.recvMessage({ from: VICTIM, tag: 99 }));
      await rejectsWith('PEER_LOST', world.send(new Uint8Array(1), { to: VICTIM }));
      await context.meet();
      for (const size of protocolSizes(context.attributes)) {
        const sent = world.send(pattern(size, 7), { to: 1 - world.rank, tag: 77 });
        const [{ data }] = await Promise.all([world.recvMessage({ tag: 77 }), sent]);
        assertBytes(data, pattern(size, 7));
      }
    },
    verify: (ranks) => assert.equal(ranks[VICTIM].signal, 'SIGKILL', ranks[VICTIM].stderr),
  };
}

/** Rank 0 sends, and goes at once. Rank 1 must still get everything. */
function sendThen(name: string, go: (context: ScenarioContext, sent: Promise<unknown>) => Promise<unknown>): Scenario {
  return {
    name: `closing: what was sent arrives, though the sender ${name}`,
    departing: [0],
    async run(context) {
      const { world, attributes, sleep } = context;
      const sizes = [largeSize(attributes), ...range(40).map((index) => (index % 2 ? attributes.eagerLimit : 0))];
      if (world.rank === 0) {
        const sends = sizes.map((size, tag) => world.send(pattern(size, tag), { to: 1, tag }));
        return void (await go(context, Promise.all(sends)));
      }
      await sleep(20);
      for (const [tag, size] of sizes.entries()) {
        assertBytes((await world.recvMessage()).data, pattern(size, tag));
        if (tag === 0) await sleep(50);
      }
      // No peer remains.
      await rejectsWith('PEER_LOST', world.recvMessage());
    },
    verify: ([sender]) => assert.equal(sender.status, 0, sender.stderr),
  };
}

export const ENDINGS: Scenario[] = [
  loss('a rank is killed before first contact', {
    victim: async () => {},
    async survivor({ world, meet }) {
      await meet();
      const data = new Uint8Array(4 * MiB);
      await rejectsWith(
        'PEER_LOST',
        world.rank === 0 ? world.send(data, { to: VICTIM }) : world.probe({ from: VICTIM }),
      );
    },
  }),
  loss('a rank is killed while others are connecting to it, and waiting for it', {
    async victim({ meet, ms }) {
      await meet();
      block(ms(50));
    },
    async survivor({ world, attributes, meet }) {
      await meet();
      const into = new Uint8Array(8);
      const wildcard = world.recvMessage({ tag: 5 });
      const outcomes = [
        world.recv(into, { from: VICTIM }),
        world.probe({ from: VICTIM }),
        world.send(new Uint8Array(largeSize(attributes)), { to: VICTIM }),
      ].map(outcomeOf);
      assert.deepEqual(await Promise.all(outcomes), ['PEER_LOST', 'PEER_LOST', 'PEER_LOST']);
      assertUntouched(into);
      await world.send(into, { to: 1 - world.rank, tag: 5 });
      assert.equal((await wildcard).source, 1 - world.rank, 'ANY_SOURCE must outlast one lost peer');
    },
  }),
  loss('a rank is killed in the middle of large messages each way, with thousands of sends queued', {
    async victim({ world, attributes, quick }) {
      const size = Math.max(largeSize(attributes), quick ? 0 : 2 * MiB);
      const started = [0, 1].map((peer) => {
        for (const tag of range(3)) void outcomeOf(world.send(pattern(size, tag), { to: peer, tag }));
        const [first] = range(3).map(() => outcomeOf(world.recv(new Uint8Array(size), { from: peer })));
        return first;
      });
      await Promise.all(started);
    },
    async survivor({ world, attributes, quick }) {
      const size = Math.max(largeSize(attributes), quick ? 0 : 2 * MiB);
      const [large, small] = [new Uint8Array(size), new Uint8Array(attributes.eagerLimit)];
      const outcomes = await Promise.all(
        [
          ...range(3).map(async (tag) => {
            assertBytes((await world.recvMessage({ from: VICTIM, tag })).data, pattern(size, tag));
          }),
          ...range(quick ? 200 : 3000).map((index) => world.send(index < 3 ? large : small, { to: VICTIM })),
          world.send(large, { to: VICTIM }),
        ].map(outcomeOf),
      );
      for (const outcome of outcomes) assert.match(outcome, /^(ok|PEER_LOST)$/);
      assert.equal(outcomes.at(-1), 'PEER_LOST');
    },
  }),
  loss('what had arrived from a killed rank can be received, and what it had only announced cannot', {
    async victim({ world, attributes, meet }) {
      for (const to of [0, 1]) {
        await world.send(pattern(8, 1), { to, tag: 1 });
        void outcomeOf(world.send(pattern(largeSize(attributes), 2), { to, tag: 2 }));
      }
      await meet();
    },
    async survivor({ world, meet }) {
      await world.probe({ from: VICTIM, tag: 2 });
      await meet();
      await rejectsWith('PEER_LOST', world.recvMessage({ from: VICTIM, tag: 3 }));
      await rejectsWith('PEER_LOST', world.recvMessage({ from: VICTIM, tag: 2 }));
      assertBytes((await world.recvMessage({ from: VICTIM, tag: 1 })).data, pattern(8, 1));
    },
  }),
  loss(
    'a rank is killed while others are blocked on it',
    {
      async victim({ world, ms }) {
        for (const from of [0, 1]) world.recvMessageSync({ from });
        block(ms(50));
      },
      async survivor({ world, attributes }) {
        const data = new Uint8Array(largeSize(attributes));
        world.sendSync(data.subarray(0, 1), { to: VICTIM });
        if (world.rank === 0) throwsWith('PEER_LOST', () => world.sendSync(data, { to: VICTIM }));
        else throwsWith('PEER_LOST', () => world.recvSync(data, { from: VICTIM }));
      },
    },
    true,
  ),
  sendThen('closes while it is under way, and calls process.exit', async ({ runtime }, sent) => {
    await Promise.all([sent, runtime.close()]);
    process.exit();
  }),
  sendThen('never closes, and just runs out of work', ({ leave }, sent) => sent.then(leave)),
  {
    name: 'closing: what is pending rejects with CLOSED, as does any later call, and old views stay harmless',
    needs: { ranks: 1 },
    isolated: true,
    async run({ runtime, world, attributes, meet, ms }) {
      const view = runtime.alloc(MiB).fill(1);
      await meet();
      if (world.rank === 1) {
        await world.probe({ from: 0 });
        await meet();
        return rejectsWith('PEER_LOST', world.recvMessage({ from: 0, tag: 1 }));
      }
      const to = world.size - 1;
      const into = new Uint8Array(8);
      const outcomes = [
        world.recv(into, { from: to, tag: 1 }),
        world.probe({ tag: 1 }),
        // Nobody receives this, so only the timeout ends it.
        world.send(new Uint8Array(largeSize(attributes)), { to }),
      ].map(outcomeOf);
      await meet();
      await Promise.all([runtime.close({ timeout: ms(50) }), runtime.close()]);
      assert.deepEqual(await Promise.all(outcomes), ['CLOSED', 'CLOSED', 'CLOSED']);
      await rejectsWith('CLOSED', world.send(into, { to }));
      await rejectsWith('CLOSED', world.recv(into));
      throwsWith('CLOSED', () => world.recvSync(into));
      throwsWith('CLOSED', () => runtime.alloc(8));
      for (let index = 0; index < MiB; index += 4096) view[index] += 1;
    },
  },
];
