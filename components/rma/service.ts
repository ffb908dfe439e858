import { param } from '../../config';
import { ACCELERATOR_FRAMEWORK } from '../../framework/contracts/accelerator';
import { defineService } from '../../framework/contracts/component';
import { MRCACHE_FRAMEWORK } from '../../framework/contracts/mrcache';
import type { OpenTransport } from '../../framework/contracts/peers';
import { RMA } from '../../framework/contracts/rma';
import { createLogger } from '../../framework/logger';
import { ACCELERATORS } from '../../framework/memory/device-buffer';
import { MEMORY } from '../../framework/memory/memory';
import { PEERS } from '../../framework/peers/peer-table';
import { REGISTRY } from '../../framework/registry/registry';
import type * as IpcModule from './ipc/ipc';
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
    ipcMinimum: param.size({
      default: '4k',
      level: 'tuner',
      help: "From this size on, ranks on one host copy from device to device, by opening each other's memory. A message must also be above its transport's eager limit. `inf` never tries.",
    }),
  },
  needs: { memory: MEMORY, peers: PEERS },
  create({ params, log, counters, resolve, memory, peers }) {
    const cacheModuleOf = ({ mrcache }: OpenTransport) =>
      resolve(REGISTRY).openNamedSync(MRCACHE_FRAMEWORK, mrcache).module;
    const rma = new RmaService(params, memory, log, () => {
      // eslint-disable-next-line @typescript-eslint/no-require-imports -- a program with no device should not pay to load it
      const { Ipc } = require('./ipc/ipc') as typeof IpcModule;
      const { verbosity } = resolve(REGISTRY).catalogueOf(ACCELERATOR_FRAMEWORK);
      const accelerators = resolve(ACCELERATORS);
      return new Ipc({ accelerators, peers, counters, log: createLogger('accelerator', verbosity), cacheModuleOf });
    });
    peers.onLost((peer) => rma.onLost(peer));
    return rma;
  },
});
