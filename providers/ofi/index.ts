import { defineComponent } from '../../framework/contracts/define-component';
import type * as OfiModule from './module';
import { OFI_PARAMS } from './params';

export const ofiTransport = defineComponent({
  framework: 'transport',
  name: 'ofi',
  description: 'libfabric: EFA, Slingshot, InfiniBand and others, or TCP',
  priority: 20,
  params: OFI_PARAMS,
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a job that shm serves should not pay to load it
  open: (context, host) => (require('./module') as typeof OfiModule).openOfi(context, host),
});
