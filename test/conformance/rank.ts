// The program that each rank of a conformance job runs.
import assert from 'node:assert/strict';
import { connect } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { inspect } from 'node:util';
import type { TransportAttributes } from '../../component';
import { init, type Runtime } from '../../index';
import { openControl, type Command, type FromRank, type RankSettings, type Reply, type ToRank } from './control';
import type { ScenarioContext } from './scenario';
import { COLLECTIVES_SCENARIOS, isIsolated, SCENARIOS } from './scenarios';

class Skip extends Error {}

const { socket: socketPath, transport, timeScale, quick }: RankSettings = JSON.parse(process.argv[2]);

function attributesInUse({ world }: Runtime): TransportAttributes {
  const { name, attributes } = world.transportTo((world.rank + 1) % world.size);
  assert.equal(name, transport, `transport ${name} was chosen, not ${transport}`);
  return attributes;
}

function checkNoOtherTransportWasUsed(runtime: Runtime): void {
  for (const [counter, value] of Object.entries(runtime.stats())) {
    const used = value > 0 && /^transport_([a-z0-9]+)_fragments_sent$/.exec(counter)?.[1];
    assert(!used || used === transport || used === 'self', `transport ${used} carried data, not ${transport}`);
  }
}

function findAccelerator(runtime: Runtime): Reply {
  try {
    runtime.free(runtime.allocDevice(1));
    return {};
  } catch (error) {
    return { lack: `an accelerator (${(error as Error).message})` };
  }
}

/** The `meet` of two sides that share a process. */
function localMeeting(): () => Promise<void> {
  let release: (() => void) | null = null;
  return async () => {
    if (!release) return new Promise((resolve) => (release = resolve));
    release();
    release = null;
  };
}

function serve(runtime: Runtime): void {
  const { world } = runtime;
  const socket = connect(socketPath);
  let onMet: (values: unknown[]) => void;

  const send = openControl<ToRank, FromRank>(socket, (message) => {
    if (message.type === 'met') return onMet(message.values);
    void obey(message)
      .catch((thrown) => (thrown instanceof Skip ? { lack: thrown.message } : { error: inspect(thrown) }))
      .then((reply) => {
        send({ type: 'reply', ...reply });
        if (message.type === 'end') socket.end();
      });
  });

  const context: ScenarioContext = {
    runtime,
    world,
    transport,
    quick,
    get attributes() {
      return attributesInUse(runtime);
    },
    ms: (milliseconds) => milliseconds * timeScale,
    sleep: (milliseconds) => setTimeout(milliseconds * timeScale),
    meet: <T>(value?: T) =>
      new Promise<T[]>((resolve) => {
        onMet = resolve as typeof onMet;
        send({ type: 'meet', value });
      }),
    async pair(first, second) {
      if (world.size > 1) return void (await [first, second][world.rank]({ peer: 1 - world.rank, meet: context.meet }));
      const side = { peer: 0, meet: localMeeting() };
      await Promise.all([first(side), second(side)]);
    },
    leave: () => new Promise(() => socket.end()),
    skip(reason) {
      throw new Skip(reason);
    },
  };

  async function obey(command: Command): Promise<Reply> {
    switch (command.type) {
      case 'describe':
        return { attributes: attributesInUse(runtime) };
      case 'find-accelerator':
        return findAccelerator(runtime);
      case 'run': {
        const scenario = [...SCENARIOS, ...COLLECTIVES_SCENARIOS].find(({ name }) => name === command.scenario)!;
        await scenario.run(context);
        checkNoOtherTransportWasUsed(runtime);
        if (!isIsolated(scenario)) {
          await context.meet();
          assert.equal(world.peek(), null, 'a message was left unreceived, or arrived twice');
        }
        return {};
      }
      case 'end':
        await runtime.close();
        return {};
    }
  }

  send({ type: 'hello', rank: world.rank });
}

void init().then(serve);
