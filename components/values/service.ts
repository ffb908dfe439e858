import { defineService } from '../../framework/contracts/component';
import { MESSAGING } from '../../framework/contracts/messaging';
import { VALUES, type Values } from '../../framework/contracts/values';
import { HostPayload } from '../../framework/memory/host-payload';
import { MEMORY } from '../../framework/memory/memory';
import { PROGRESS } from '../../framework/progress/progress';
import type * as GroupModule from './group';

export const valuesService = defineService({
  token: VALUES,
  needs: { memory: MEMORY, messaging: MESSAGING, progress: PROGRESS },
  create({ memory, messaging, progress }): Values {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- a program of raw buffers should not pay to load it
    const { openValues } = require('./group') as typeof GroupModule;
    // Made here, since the late module's own copy of HostPayload would be a second class for messaging to meet.
    const payloadOf = (bytes: Uint8Array) => new HostPayload(memory, bytes, 0, bytes.length);
    return openValues({ messaging, progress, payloadOf });
  },
});
