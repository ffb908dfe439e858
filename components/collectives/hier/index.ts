import { param } from '../../../config';
import type { CollectiveCall, Schedule } from '../../../framework/contracts/algorithms';
import { defineComponent } from '../../../framework/contracts/define-component';
import { allgather, allreduce, barrier, broadcast, reduce } from './algorithms';
import { Hierarchy } from './hierarchy';

const ALGORITHMS = { barrier, broadcast, reduce, allreduce, allgather };

export const hierCollectives = defineComponent({
  framework: 'collectives',
  name: 'hier',
  description: 'Works within each host, then among one leader of each, then back',
  priority: 50,
  params: {
    chunkSize: param.size({
      default: '256k',
      min: '4k',
      level: 'tuner',
      help: 'Longer data is cut into chunks of this size, so that the work within hosts overlaps that between them.',
    }),
  },
  open: ({ params: { chunkSize } }) => ({
    offer(group) {
      const hierarchy = Hierarchy.of(group);
      return (
        hierarchy && {
          select({ kind, reducer }) {
            if (!(kind in ALGORITHMS)) return null;
            // Each host's operands are combined first, which keeps rank order only if its ranks are adjacent.
            if (reducer?.isCommutative === false && !hierarchy.isInRankOrder) return null;
            const schedule = (steps: Schedule, call: CollectiveCall) =>
              ALGORITHMS[kind as keyof typeof ALGORITHMS](steps, call, hierarchy, chunkSize);
            return { name: 'leaders', schedule };
          },
        }
      );
    },
  }),
});
