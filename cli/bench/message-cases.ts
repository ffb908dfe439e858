import type { Communicator } from '../../index';
import { float64s, KIB, MIB, sizeName, valueAt, type BenchCase } from './workbench';

const WINDOW = 64;

function pingPongSync(world: Communicator, source: Uint8Array, target: Uint8Array, repeats: number): void {
  const peer = 1 - world.rank;
  for (let i = 0; i < repeats; i++) {
    if (peer === 1) world.sendSync(source, { to: peer, tag: 0 });
    world.recvSync(target, { from: peer, tag: 0 });
    if (peer === 0) world.sendSync(source, { to: peer, tag: 0 });
  }
}

async function pingPong(world: Communicator, source: Uint8Array, target: Uint8Array, repeats: number): Promise<void> {
  const peer = 1 - world.rank;
  for (let i = 0; i < repeats; i++) {
    if (peer === 1) await world.send(source, { to: peer, tag: 0 });
    await world.recv(target, { from: peer, tag: 0 });
    if (peer === 0) await world.send(source, { to: peer, tag: 0 });
  }
}

/** Half a round trip, by the Sync calls where the transport allows them. */
function latency(bytes: number, variant?: 'promise' | 'alloc'): BenchCase {
  return {
    name: `latency-${sizeName(bytes)}${variant ? `-${variant}` : ''}`,
    bytes,
    operationsPerStep: 2,
    prepare(bench) {
      const [source, target] = [bench.source, bench.target].map((whole) => {
        if (variant !== 'alloc') return whole.subarray(0, bytes);
        const shared = bench.runtime.alloc(bytes);
        shared.set(whole.subarray(0, bytes));
        return shared;
      });
      const exchange = bench.canBlock && variant !== 'promise' ? pingPongSync : pingPong;
      return {
        run: (repeats) => exchange(bench.world, source, target, repeats),
        verify: () => bench.isFromPeer(target),
      };
    },
  };
}

/** A window of messages in flight, then one empty reply. */
const stream: BenchCase = {
  name: 'stream-8B',
  bytes: 8,
  operationsPerStep: WINDOW,
  prepare(bench) {
    const { world, peer } = bench;
    const source = bench.source.subarray(0, 8);
    const targets = Array.from({ length: WINDOW }, (_, i) => bench.target.subarray(8 * i, 8 * i + 8));
    const nothing = new Uint8Array(0);
    const pending = new Array<Promise<unknown>>(WINDOW);
    return {
      async run(repeats) {
        for (let step = 0; step < repeats; step++) {
          for (let i = 0; i < WINDOW; i++) {
            pending[i] =
              peer === 1 ? world.send(source, { to: peer, tag: 0 }) : world.recv(targets[i], { from: peer, tag: 0 });
          }
          await Promise.all(pending);
          await (peer === 1 ? world.recv(nothing, { from: peer, tag: 1 }) : world.send(nothing, { to: peer, tag: 1 }));
        }
      },
      verify: () => peer === 1 || targets.every((target) => bench.isFromPeer(target)),
    };
  },
};

const barrier: BenchCase = {
  name: 'barrier',
  blocks: true,
  prepare: ({ world }) => ({
    run(repeats) {
      for (let i = 0; i < repeats; i++) world.barrierSync();
    },
    verify: () => true,
  }),
};

function allreduce(bytes: number): BenchCase {
  return {
    name: `allreduce-${sizeName(bytes)}`,
    bytes,
    blocks: true,
    prepare({ world, source, target }) {
      const [data, into] = [source, target].map((whole) => float64s(whole.subarray(0, bytes)));
      return {
        run(repeats) {
          for (let i = 0; i < repeats; i++) world.allreduceSync(data, { op: 'sum', into });
        },
        verify: () => into.every((sum, index) => sum === valueAt(0, index) + valueAt(1, index)),
      };
    },
  };
}

/** As programs write it: on a plain number, or on views that are made for the call. */
const allreduceOfNumber: BenchCase = {
  name: 'allreduce-8B-number',
  bytes: 8,
  blocks: true,
  prepare({ world }) {
    let sum = 0;
    return {
      run(repeats) {
        for (let i = 0; i < repeats; i++) sum = world.allreduceSync(world.rank + 0.25, { op: 'sum' });
      },
      verify: () => sum === 1.5,
    };
  },
};

const allreduceOfViews: BenchCase = {
  name: 'allreduce-8B-views',
  bytes: 8,
  blocks: true,
  prepare({ world, source, target }) {
    const [data, into] = [source, target].map(float64s);
    return {
      run(repeats) {
        for (let i = 0; i < repeats; i++)
          world.allreduceSync(data.subarray(1, 2), { op: 'sum', into: into.subarray(1, 2) });
      },
      verify: () => into[1] === valueAt(0, 1) + valueAt(1, 1),
    };
  },
};

export const MESSAGE_CASES: readonly BenchCase[] = [
  ...[8, KIB, 64 * KIB, MIB, 16 * MIB].map((bytes) => latency(bytes)),
  latency(8, 'promise'),
  latency(MIB, 'alloc'),
  latency(16 * MIB, 'alloc'),
  stream,
  barrier,
  allreduce(8),
  allreduceOfNumber,
  allreduceOfViews,
  allreduce(MIB),
];
