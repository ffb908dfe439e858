import { param } from '../../../config';
import type { Algorithm, CollectiveCall, CollectiveGroup } from '../../../framework/contracts/algorithms';
import { defineComponent } from '../../../framework/contracts/define-component';
import { DEFAULT_BLOCK_THRESHOLD } from '../base/params';
import { COLLECTIVES_BASE } from '../base/service';
import { allgatherByDoubling, allgatherByRing } from './allgather';
import { alltoallByHops, alltoallDirectly } from './alltoall';
import { barrier } from './barrier';
import { broadcastByRing, broadcastByTree } from './broadcast';
import { gatherFlat, gatherScript, scatterFlat, scatterScript } from './gather';
import * as reductions from './reductions';
import { exscanByDoubling, scanByDoubling } from './scan';

/**
 * Of two, the first is for short data, which wants few rounds, and the second for long, which wants few bytes moved.
 * Both begin with messages between the same ranks, so sizes on either side of a threshold show at once as a mismatch.
 */
const SCHEDULES = {
  barrier: { dissemination: barrier },
  broadcast: { binomial: broadcastByTree, ring: broadcastByRing },
  reduce: { binomial: reductions.reduceByTree, halving: reductions.reduceByHalving },
  allreduce: { doubling: reductions.allreduceByDoubling, halving: reductions.allreduceByHalving },
  allgather: { bruck: allgatherByDoubling, ring: allgatherByRing },
  alltoall: { bruck: alltoallByHops, pairwise: alltoallDirectly },
  scan: { doubling: scanByDoubling },
  exscan: { doubling: exscanByDoubling },
  reduceScatter: { halving: reductions.reduceScatterByHalving },
};
const ROOTED = {
  gather: { flat: gatherFlat, script: gatherScript },
  scatter: { flat: scatterFlat, script: scatterScript },
};
const SCRIPT_NAMES = ['binomial', 'linear'];
/** A step of a tree costs about as much as this many plain messages. */
const MOST_RANKS_FOR_FLAT = 16;

type Selector = (group: CollectiveGroup, call: CollectiveCall) => Algorithm;

const choice = (kind: string, names: string[]) =>
  param.enum({
    values: ['auto', ...names],
    default: 'auto',
    level: 'tuner',
    help: `Forces tuned's algorithm for ${kind}, in place of collectives_${kind}_threshold.`,
  });

const params = {
  broadcastAlgorithm: choice('broadcast', Object.keys(SCHEDULES.broadcast)),
  reduceAlgorithm: choice('reduce', Object.keys(SCHEDULES.reduce)),
  allreduceAlgorithm: choice('allreduce', Object.keys(SCHEDULES.allreduce)),
  gatherAlgorithm: choice('gather', ['flat', ...SCRIPT_NAMES]),
  scatterAlgorithm: choice('scatter', ['flat', ...SCRIPT_NAMES]),
  allgatherAlgorithm: choice('allgather', Object.keys(SCHEDULES.allgather)),
  alltoallAlgorithm: choice('alltoall', Object.keys(SCHEDULES.alltoall)),
};

export const tunedCollectives = defineComponent({
  framework: 'collectives',
  name: 'tuned',
  description: 'Trees, rings and hypercubes of messages, for any communicator',
  priority: 30,
  params,
  needs: { base: COLLECTIVES_BASE },
  open({ params: forced, base: { thresholds } }) {
    const forcedFor = (kind: string) => forced[`${kind}Algorithm` as keyof typeof forced] as string | undefined;
    /** Data of more bytes than this takes the second algorithm. */
    const thresholdOf = (kind: string, first: string): number => {
      const name = forcedFor(kind) ?? first;
      if (name === 'auto') return thresholds[`${kind}Threshold` as keyof typeof thresholds];
      return name === first ? Infinity : -1;
    };

    // A loop whose sizes vary asks at every call, so all that does not depend on the call is worked out here.
    const selectors = new Map<string, Selector>();
    for (const [kind, schedules] of Object.entries(SCHEDULES)) {
      const [short, long] = Object.entries(schedules).map(([name, schedule]) => ({ name, schedule }));
      const threshold = thresholdOf(kind, short.name);
      selectors.set(kind, (_, { bytes, isEven }) =>
        bytes > threshold || (kind === 'alltoall' && !isEven) ? long : short,
      );
    }
    for (const [kind, { flat, script }] of Object.entries(ROOTED)) {
      const threshold = thresholdOf(kind, SCRIPT_NAMES[0]);
      const unlessForced = threshold === DEFAULT_BLOCK_THRESHOLD ? MOST_RANKS_FOR_FLAT : 0;
      const mostRanksForFlat = forcedFor(kind) === 'flat' ? Infinity : unlessForced;
      selectors.set(kind, (group, call) => {
        if (group.size <= mostRanksForFlat) return { name: 'flat', schedule: flat };
        return { name: SCRIPT_NAMES[Number(call.bytes > threshold)], script: script(group, call, threshold) };
      });
    }
    return { offer: (group) => ({ select: (call) => selectors.get(call.kind)!(group, call) }) };
  },
});
