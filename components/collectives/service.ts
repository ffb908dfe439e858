import { COLLECTIVES, type Collectives } from '../../framework/contracts/collectives';
import { defineService } from '../../framework/contracts/component';
import { MESSAGING } from '../../framework/contracts/messaging';
import { FragmentKinds, type Group } from '../../framework/contracts/peers';
import { MEMORY } from '../../framework/memory/memory';
import { PEERS } from '../../framework/peers/peer-table';
import { PROGRESS } from '../../framework/progress/progress';
import type { Resources } from './executor';
import { PlannedCollectives } from './group-collectives';
import { params } from './params';
import { Planner } from './planner';
import { Reducers } from './reducers';
import { Revocation } from './revocation';
import { Sequence } from './sequence';
import { Spare } from './workspace';

export const collectivesService = defineService({
  token: COLLECTIVES,
  params,
  needs: { messaging: MESSAGING, progress: PROGRESS, memory: MEMORY, peers: PEERS },
  create({ params, counters, messaging, progress, memory, peers }): Collectives {
    const reducers = new Reducers(progress);
    const resources: Resources = {
      memory,
      progress,
      spare: new Spare(),
      inbox: new Uint8Array(32 * 1024),
      messagesSent: counters.counter('messages_sent'),
      bytesSent: counters.counter('bytes_sent'),
    };
    peers.handle(FragmentKinds.collectives, Revocation.hear);

    const open = (group: Group) =>
      new PlannedCollectives(
        group,
        new Planner(group.rank, group.size, params),
        new Sequence(group, messaging.contextOf(group, 'internal'), resources),
        resources.memory,
      );
    return {
      of: (group) => group.namespace.stateOf(PlannedCollectives, group.name, () => open(group)),
      reducerOf: (op, element) => reducers.get(op, element),
    };
  },
});
