import { param, type ParamValues } from '../../../config';

/** Each network transport spreads these into its own table. */
export const LIFELINE_PARAMS = {
  interfaces: param.list({
    default: '',
    help: 'The network interfaces, by name or IP address, on which ranks of other hosts reach this one. Empty: all. A job on one host uses loopback regardless.',
  }),
  lossTimeout: param.duration({
    default: '10s',
    min: '2s',
    max: '36000s',
    help: "How long a peer's host may stay silent, as after a cut link, before the peer is lost. A busy or stopped process is never silent: its kernel answers. Also how long connecting is retried at a limit, such as `ulimit -n`.",
  }),
};

export type LifelineParams = ParamValues<typeof LIFELINE_PARAMS>;
