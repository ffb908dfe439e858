import { param, type ParamValues } from '../../../config';

export const TCP_BOOTSTRAP_PARAMS = {
  address: param.string({
    default: null,
    help: 'Where rank 0 listens and the other ranks call, as host:port. Setting it chooses this bootstrap.',
  }),
  rank: param.integer({ default: null, help: "This process's rank, from 0." }),
  size: param.integer({ default: null, min: 1, help: 'How many ranks the job has.' }),
  token: param.string({
    default: null,
    secret: true,
    help: 'A secret that every rank must know. It never travels, and is required unless the address is on loopback.',
  }),
  timeout: param.duration({ default: '300s', help: 'How long init() waits for the other ranks to start.' }),
};

export type TcpBootstrapParams = ParamValues<typeof TCP_BOOTSTRAP_PARAMS>;
