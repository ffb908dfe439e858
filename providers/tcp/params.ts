import { param, type ParamValues } from '../../config';
import { MIN_FRAGMENT } from '../../framework/contracts/transport';
import { LIFELINE_PARAMS } from '../base/lifeline/params';

export const TCP_PARAMS = {
  interfaces: { ...LIFELINE_PARAMS.interfaces, synonyms: ['btl_tcp_if_include'] },
  lossTimeout: {
    ...LIFELINE_PARAMS.lossTimeout,
    help: "How long a peer's host may stay silent, as after a cut link, before the peer is lost. A busy or stopped process is never silent: its kernel answers.",
  },
  maxFragment: param.size({
    default: '1m',
    min: MIN_FRAGMENT,
    max: '16m',
    level: 'tuner',
    help: 'The largest fragment. A peer holds a buffer of this size only while a fragment is partly sent or received.',
  }),
  eagerLimit: param.size({
    default: null,
    level: 'tuner',
    help: 'A message up to this size, and at most one fragment, is sent without waiting for its receive. Auto: 256k in a job, since a longer one is then read straight into its buffer, and 1m outside one, where streaming counts for more.',
  }),
};

export type TcpParams = ParamValues<typeof TCP_PARAMS>;
