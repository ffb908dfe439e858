import { defineService } from '../contracts/component';
import { SOCKETS } from '../contracts/sockets';
import { IS_NATIVE } from '../platform/support';
import { PROGRESS } from '../progress/progress';
import type * as Native from './native';
import type * as Portable from './portable';

export const socketsService = defineService({
  token: SOCKETS,
  needs: { progress: PROGRESS },
  /* eslint-disable @typescript-eslint/no-require-imports -- a job that shm serves should not pay to load them */
  create: ({ progress }) =>
    IS_NATIVE
      ? new (require('./native') as typeof Native).NativeSockets(progress)
      : new (require('./portable') as typeof Portable).PortableSockets(progress),
  /* eslint-enable @typescript-eslint/no-require-imports */
});
