import { existsSync } from 'node:fs';
import { defineComponent } from '../../framework/contracts/define-component';
import type * as UgniModule from './module';
import { DEFAULT_LIBRARY, UGNI_PARAMS } from './params';

const DEVICE_FILE = '/dev/kgni0';

export const ugniTransport = defineComponent({
  framework: 'transport',
  name: 'ugni',
  description: "Cray's Gemini and Aries networks, through libugni; it has run against an emulator only",
  priority: 70,
  params: UGNI_PARAMS,
  query: ({ params }) =>
    params.library !== DEFAULT_LIBRARY || existsSync(DEVICE_FILE)
      ? { available: true }
      : { available: false, reason: `this host has no Gemini or Aries device (no ${DEVICE_FILE})` },
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a host without the device should not pay to load it
  open: (context, host) => (require('./module') as typeof UgniModule).openUgni(context, host),
});
