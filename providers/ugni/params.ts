import { param, type ParamValues } from '../../config';
import { MIN_FRAGMENT } from '../../framework/contracts/transport';
import { LIFELINE_PARAMS } from '../base/lifeline';

export const DEFAULT_LIBRARY = 'libugni.so.0';

export const UGNI_PARAMS = {
  library: param.string({ default: DEFAULT_LIBRARY, help: 'The name or path of libugni.' }),
  maxFragment: param.size({
    default: '8k',
    min: MIN_FRAGMENT,
    max: '63k',
    level: 'tuner',
    help: 'The largest short message. Each peer in use takes a mailbox of about this times `credits`.',
  }),
  eagerLimit: param.size({
    default: '8k',
    level: 'tuner',
    help: 'A message up to this size, and at most max_fragment, is sent without waiting for its receive.',
  }),
  rdmaMinimum: param.size({
    default: '16k',
    level: 'tuner',
    help: "From this size on, the receiver gets a message from the sender's memory.",
  }),
  credits: param.integer({
    default: 32,
    min: 2,
    max: 1024,
    level: 'tuner',
    help: "How many fragments a peer's mailbox holds.",
  }),
  fmaPutLimit: param.size({
    default: 4096,
    max: '64k',
    level: 'tuner',
    help: 'A put up to this size goes by FMA and needs no local registration; a larger one goes by the block transfer engine.',
  }),
  fmaGetLimit: param.size({
    default: 2048,
    max: '64k',
    level: 'tuner',
    help: 'A get up to this size goes by FMA; a larger one by the block transfer engine.',
  }),
  localQueueSize: param.integer({
    default: 1024,
    min: 1,
    max: '64k',
    level: 'tuner',
    help: 'How many sends, puts, gets and atomics may be under way to all peers together.',
  }),
  remoteQueueSize: param.integer({
    default: 8192,
    min: 1,
    max: '64k',
    level: 'tuner',
    help: 'How many arrivals the NIC can announce. An overrun loses nothing, but costs a look at every mailbox.',
  }),
  ...LIFELINE_PARAMS,
};

export type UgniParams = ParamValues<typeof UGNI_PARAMS>;
