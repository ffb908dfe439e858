import { param } from '../../config';
import { defineService } from '../../framework/contracts/component';
import { MESSAGING } from '../../framework/contracts/messaging';
import type { Namespace } from '../../framework/contracts/peers';
import { RMA, type Rma } from '../../framework/contracts/rma';
import { MEMORY } from '../../framework/memory/memory';
import { PEERS } from '../../framework/peers/peer-table';
import { PROGRESS } from '../../framework/progress/progress';
import { Channel, LANES, type Shared } from './channel';
import { Context } from './context';
import { dispatchFragments } from './dispatch';
import { FramePool } from './frame-pool';
import { Stalls } from './stalls';
import { MessageStore } from './store';

export const messagingService = defineService({
  token: MESSAGING,
  params: {
    unexpectedLimit: param.size({
      default: '32m',
      min: '1k',
      max: '1g',
      help: "How much of one peer's messages may wait here for their receives. Past it, that peer's sends stay pending. It also bounds what a communicator's program may have borrowed.",
    }),
  },
  needs: { memory: MEMORY, progress: PROGRESS, peers: PEERS },
  create({ params, log, counters, resolve, memory, progress, peers }) {
    let rma: Rma | undefined;
    const shared: Shared = {
      unexpectedLimit: params.unexpectedLimit,
      stalls: new Stalls(log),
      store: new MessageStore(),
      frames: new FramePool(2 * params.unexpectedLimit),
      memory,
      progress,
      rma: () => (rma ??= resolve(RMA)),
      spareStaging: [],
      counters: {
        eager: counters.counter('eager_sends'),
        pipelined: counters.counter('pipelined_sends'),
        rdma: counters.counter('rdma_sends'),
        lentInPlace: counters.counter('borrowed_in_place'),
        unexpected: counters.counter('unexpected_messages'),
        unexpectedBytes: counters.counter('unexpected_bytes'),
      },
    };
    const owners = LANES.map(() => ({}));
    const findContext = (namespace: Namespace, name: string, lane: number) =>
      namespace.stateOf(owners[lane], name, () => new Context(name, lane, shared));
    dispatchFragments(peers, shared, findContext);
    return {
      contextOf(group, lane) {
        const context = findContext(group.namespace, group.name, LANES.indexOf(lane));
        context.join(group);
        return context;
      },
      trafficWith: (peer) => Channel.of(peer, shared),
    };
  },
});
