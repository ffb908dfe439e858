import { existsSync, readdirSync } from 'node:fs';
import { defineComponent } from '../../framework/contracts/define-component';
import type * as VerbsModule from './module';
import { VERBS_PARAMS } from './params';

const DEVICE_FILES = '/dev/infiniband';

export const verbsTransport = defineComponent({
  framework: 'transport',
  name: 'verbs',
  aliases: ['openib'],
  description: 'InfiniBand and RoCE, through libibverbs',
  priority: 60,
  params: VERBS_PARAMS,
  query: () =>
    existsSync(DEVICE_FILES) && readdirSync(DEVICE_FILES).some((name) => name.startsWith('uverbs'))
      ? { available: true }
      : { available: false, reason: `this host has no RDMA device (no ${DEVICE_FILES}/uverbs*)` },
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a host without the device should not pay to load it
  open: (context, host) => (require('./module') as typeof VerbsModule).openVerbs(context, host),
});
