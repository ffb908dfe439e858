import { MRCACHE_FRAMEWORK } from '../../../framework/contracts/mrcache';
import { checkMrCache } from '../mrcache';
import type { Scenario } from '../scenario';

export const CACHING: Scenario[] = [
  {
    name: "mrcache: the transport's cache keeps its contract under a random workload, and is never stale",
    needs: { ranks: 1 },
    async run({ runtime, world, quick }) {
      const { mrcache } = world.transportTo(world.size - 1 - world.rank);
      const { module } = runtime.registry.openNamedSync(MRCACHE_FRAMEWORK, mrcache);
      checkMrCache(module, { seed: 1 + world.rank, rounds: quick ? 3 : 12 });
    },
  },
];
