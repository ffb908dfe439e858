import { param } from '../../config';
import { defineService } from '../../framework/contracts/component';
import { RMA } from '../../framework/contracts/rma';
import { MEMORY } from '../../framework/memory/memory';
import { PEERS } from '../../framework/peers/peer-table';
import { RmaService } from './rma';

export const rmaService = defineService({
  token: RMA,
  params: {
    bounceLimit: param.size({
      default: '16k',
      level: 'tuner',
      help: "A put or get at most this far above its transport's threshold is copied through a bounce buffer; a larger one is registered through the MR cache.",
    }),
    bounceSize: param.size({
      default: '32k',
      min: '4k',
      max: '64m',
      level: 'tuner',
      help: 'The size of one bounce buffer. Strided data, and data that cannot be registered, moves in pieces of this size.',
    }),
    bounceDepth: param.integer({
      default: 8,
      min: 1,
      max: 1024,
      level: 'tuner',
      help: 'How many bounce buffers may be in flight to one peer.',
    }),
  },
  needs: { memory: MEMORY, peers: PEERS },
  create({ params, log, memory, peers }) {
    const rma = new RmaService(params, memory, log);
    peers.onLost((peer) => rma.onLost(peer));
    return rma;
  },
});
