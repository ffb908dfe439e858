import { param, type ParamValues } from '../../config';
import { MIN_FRAGMENT } from '../../framework/contracts/transport';
import { LIFELINE_PARAMS } from '../base/lifeline';

export const OFI_PARAMS = {
  ...LIFELINE_PARAMS,
  library: param.string({ default: 'libfabric.so.1', help: 'The name or path of libfabric.' }),
  provider: param.string({
    default: null,
    help: 'The libfabric provider, as `fi_info` names it: efa, cxi, verbs, tcp, shm... By default, a hardware provider if there is one, else TCP.',
  }),
  domain: param.string({ default: null, help: "The provider's domain, which is usually a device such as mlx5_0." }),
  deviceMemory: param.enum({
    values: ['auto', 'on', 'off'],
    default: 'auto',
    help: 'Whether to register CUDA memory where the provider offers FI_HMEM, which can slow host transfers. `auto`: if this host has an NVIDIA driver.',
  }),
  atomics: param.boolean({
    default: true,
    level: 'tuner',
    help: "Use the provider's atomics if it has them. Otherwise they travel as messages.",
  }),
  maxFragment: param.size({
    default: null,
    min: MIN_FRAGMENT,
    max: '256k',
    level: 'tuner',
    help: 'The largest fragment, and so the size of each send and receive buffer. By default 256k on the native TCP provider, where copying is cheaper than a round trip, and otherwise 64k.',
  }),
  eagerLimit: param.size({
    default: '256k',
    level: 'tuner',
    help: 'A message up to this size, and at most one fragment, is sent without waiting for its receive.',
  }),
  rdmaMinimum: param.size({
    default: '64k',
    level: 'tuner',
    help: "From this size on, a message that is not eager is read straight from the sender's memory.",
  }),
  batchAfter: param.integer({
    default: 4,
    max: 'inf',
    level: 'tuner',
    help: 'After this many sends to one peer with no wait between them, further small ones share packets, which leave when full or at the next `await`. `inf`: never.',
  }),
  receiveBuffers: param.integer({
    default: 32,
    min: 2,
    max: 4096,
    level: 'tuner',
    help: 'How many receive buffers stay posted, for all peers together.',
  }),
};

export type OfiParams = ParamValues<typeof OFI_PARAMS>;
