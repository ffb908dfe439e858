import assert from 'node:assert/strict';
import type { TransportAttributes } from '../../../component';
import type { Communicator } from '../../../index';
import type { Scenario, ScenarioContext } from '../scenario';
import { assertBytes, KiB, pattern, range, rejectsWith } from '../tools';

const LIMIT = 256 * KiB;
const params = { messaging_unexpected_limit: LIMIT };

/** Enough eager messages to pass the limit several times over. */
function floodOf({ eagerLimit }: TransportAttributes) {
  const size = Math.min(eagerLimit, KiB);
  const tags = range(Math.ceil((4 * LIMIT) / Math.max(size, 64)));
  return {
    size,
    tags,
    send: (world: Communicator, to: number) => tags.map((tag) => world.send(pattern(size, tag), { to, tag })),
    async receive(world: Communicator) {
      for (const tag of tags) assertBytes((await world.recvMessage()).data, pattern(size, tag), `message ${tag}`);
    },
  };
}

async function untilFull({ runtime, sleep }: ScenarioContext): Promise<void> {
  while (runtime.stats().messaging_unexpected_bytes < LIMIT) await sleep(2);
}

export const FLOW_CONTROL: Scenario[] = [
  {
    name: 'flow control: past the unexpected limit sends stay pending, and all arrive in order once received',
    needs: { ranks: 1 },
    params,
    async run(context) {
      const { runtime, world, attributes, pair, sleep } = context;
      const flood = floodOf(attributes);
      await pair(
        async ({ peer, meet }) => {
          let settled = 0;
          const sends = flood.send(world, peer).map((send) => send.then(() => settled++));
          await meet();
          assert(settled * flood.size <= LIMIT, `${settled} sends of ${flood.size} bytes settled with no receive`);
          await meet();
          await Promise.all(sends);
        },
        async ({ meet }) => {
          await untilFull(context);
          await sleep(20);
          assert(runtime.stats().messaging_unexpected_bytes < LIMIT + 2 * KiB, 'the limit was overrun');
          await meet();
          await meet();
          await flood.receive(world);
        },
      );
    },
  },
  {
    name: 'flow control: a send that waits for credit can time out or be aborted, and is then never delivered',
    needs: { ranks: 1 },
    params,
    async run({ world, attributes, pair }) {
      const flood = floodOf(attributes);
      await pair(
        async ({ peer: to, meet }) => {
          const sends = flood.send(world, to);
          await rejectsWith('TIMEOUT', world.send(pattern(8, 1), { to, timeout: 5 }));
          await rejectsWith('ABORTED', world.send(pattern(LIMIT, 2), { to, signal: AbortSignal.timeout(5) }));
          await Promise.all([...sends, world.send(pattern(8, 3), { to }), meet()]);
        },
        async ({ meet }) => {
          await meet();
          await flood.receive(world);
          assertBytes((await world.recvMessage()).data, pattern(8, 3));
        },
      );
    },
  },
  {
    name: 'flow control: a flood holds up neither collectives nor the other direction, and a message above the limit passes',
    params,
    async run({ world, attributes }) {
      const flood = floodOf(attributes);
      const sends = world.rank === 0 ? flood.send(world, 1) : [];
      await world.barrier();
      if (world.rank === 0) assertBytes((await world.recvMessage()).data, pattern(3 * LIMIT, 1));
      else await world.send(pattern(3 * LIMIT, 1), { to: 0 }).then(() => flood.receive(world));
      await Promise.all(sends);
    },
  },
  {
    name: 'flow control: a receive stuck behind unreceived messages warns once, naming the parameter',
    params,
    async run(context) {
      const { world, attributes } = context;
      const flood = floodOf(attributes);
      if (world.rank === 0) return void (await Promise.all(flood.send(world, 1)));
      await untilFull(context);
      const last = { from: 0, tag: flood.tags.length - 1 };
      for (const timeout of [10, 1]) await rejectsWith('TIMEOUT', world.recvMessage({ ...last, timeout }));
      await flood.receive(world);
    },
    verify(ranks) {
      const lines = ranks.flatMap(({ stderr }) => stderr.split('\n'));
      assert.equal(lines.filter((line) => line.includes('messaging_unexpected_limit')).length, 1, 'not one warning');
    },
  },
];
