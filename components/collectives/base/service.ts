import { COLLECTIVES_FRAMEWORK } from '../../../framework/contracts/algorithms';
import { COLLECTIVES, type Collectives } from '../../../framework/contracts/collectives';
import { defineService, type Token } from '../../../framework/contracts/component';
import { MESSAGING } from '../../../framework/contracts/messaging';
import type { Group } from '../../../framework/contracts/peers';
import { NO_BYTES } from '../../../framework/memory/bytes';
import { HostPayload } from '../../../framework/memory/host-payload';
import { MEMORY } from '../../../framework/memory/memory';
import { PEERS } from '../../../framework/peers/peer-table';
import { PROGRESS } from '../../../framework/progress/progress';
import { REGISTRY, type Registry } from '../../../framework/registry/registry';
import type * as Devices from './device-workspace';
import { Notice } from './group';
import { QueuedCollectives } from './group-collectives';
import { MatchCheck } from './match-check';
import { params, type Thresholds } from './params';
import type { OpenComponent } from './planner';
import { Reducers } from './reducers';
import type { Resources } from './resources';
import { Revocation } from './revocation';
import { signatureOf } from './signature';
import { Watch } from './watch';
import { SpareBuffer } from './workspace';

/** It serves every call, so it is opened whatever the selection. */
const LAST_RESORT = 'tuned';

/** For the components that heed the `collectives_*_threshold` parameters. */
export const COLLECTIVES_BASE: Token<{ readonly thresholds: Thresholds }> = COLLECTIVES as string;

export const collectivesService = defineService({
  token: COLLECTIVES,
  params,
  needs: { messaging: MESSAGING, progress: PROGRESS, memory: MEMORY, peers: PEERS, registry: REGISTRY },
  create({ params: thresholds, counters, messaging, progress, memory, peers, registry }) {
    let components: OpenComponent[] | undefined;
    const of = (group: Group): QueuedCollectives =>
      group.namespace.stateOf(QueuedCollectives, group.name, () => new QueuedCollectives(group, resources));
    const resources: Resources = {
      memory,
      progress,
      messaging,
      reducers: new Reducers(progress),
      watch: new Watch(progress),
      spare: new SpareBuffer(),
      openDeviceWorkspace() {
        // eslint-disable-next-line @typescript-eslint/no-require-imports -- a program with no device should not pay to load it
        const { DeviceWorkspace } = require('./device-workspace') as typeof Devices;
        return new DeviceWorkspace(thresholds.deviceMinimum, new HostPayload(memory, NO_BYTES, 0, 0));
      },
      inbox: new Uint8Array(32 * 1024),
      messagesSent: counters.counter('messages_sent'),
      bytesSent: counters.counter('bytes_sent'),
      components: () => (components ??= openComponents(registry, thresholds)),
      of,
    };
    peers.handle(Notice.WakeUp, () => {});
    peers.handle(Notice.MatchCheck, MatchCheck.hear);
    peers.handle(Notice.Revocation, Revocation.hear);
    const reducerOf: Collectives['reducerOf'] = (...operator) => resources.reducers.get(...operator);
    return { of, reducerOf, thresholds };
  },
});

function openComponents(registry: Registry, thresholds: Thresholds): OpenComponent[] {
  const opened = registry.openAllSync(COLLECTIVES_FRAMEWORK);
  if (!opened.some(({ name }) => name === LAST_RESORT))
    opened.push(registry.openNamedSync(COLLECTIVES_FRAMEWORK, LAST_RESORT));
  return opened.map(({ name, module }) => {
    const { params } = registry.catalogueOf(COLLECTIVES_FRAMEWORK).find(name).context;
    return { name, module, configuration: signatureOf(name, Object.values(params), Object.values(thresholds)) };
  });
}
