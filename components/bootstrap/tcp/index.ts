import { defineComponent } from '../../../framework/contracts/define-component';
import { SOCKETS } from '../../../framework/contracts/sockets';
import type * as Join from './join';
import { TCP_BOOTSTRAP_PARAMS } from './params';

export const tcpBootstrap = defineComponent({
  framework: 'bootstrap',
  name: 'tcp',
  description: 'A job with no launcher, whose ranks meet at the address of rank 0',
  priority: 60,
  params: TCP_BOOTSTRAP_PARAMS,
  query: ({ params }) =>
    params.address === null ? { available: false, reason: 'bootstrap_tcp_address is not set' } : { available: true },
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- other jobs should not pay to load it
  open: ({ params, log, resolve }) => (require('./join') as typeof Join).join(params, resolve(SOCKETS), log),
});
