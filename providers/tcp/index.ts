import { defineComponent } from '../../framework/contracts/define-component';
import { SOCKETS } from '../../framework/contracts/sockets';
import type * as TcpModule from './module';
import { TCP_PARAMS } from './params';

export const tcpTransport = defineComponent({
  framework: 'transport',
  name: 'tcp',
  description: 'Plain sockets, which need no library and reach every host',
  priority: -10,
  params: TCP_PARAMS,
  needs: { sockets: SOCKETS },
  open: ({ params, sockets }, host) =>
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- a job that shm serves should not pay to load it
    (require('./module') as typeof TcpModule).openTcp(params, sockets, host),
});
