import { param } from '../../../config';
import type { Algorithm, CollectiveCall, CollectiveGroup } from '../../../framework/contracts/algorithms';
import { defineComponent } from '../../../framework/contracts/define-component';
import { COLLECTIVES_BASE } from '../base/service';
import { allgatherByDoubling, allgatherByRing } from './allgather';
import { alltoallByHops, alltoallDirectly } from './alltoall';
import { barrier } from './barrier';
import { broadcastByRing, broadcastByTree } from './broadcast';
import { gatherScript, scatterScript } from './gather';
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
const SCRIPTS = { gather: gatherScript, scatter: scatterScript };
const SCRIPT_NAMES = ['binomial', 'linear'];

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
  gatherAlgorithm: choice('gather', SCRIPT_NAMES),
  scatterAlgorithm: choice('scatter', SCRIPT_NAMES),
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
    /** Data of more bytes than this takes the second algorithm. */
    const thresholdOf = (kind: string, [first]: string[]): number => {
      const name = forced[`${kind}Algorithm` as keyof typeof forced] ?? first;
      if (name === 'auto') return thresholds[`${kind}Threshold` as keyof typeof thresholds];
      return name === first ? Infinity : -1;
    };
    const select = (group: CollectiveGroup, call: CollectiveCall): Algorithm => {
      const { kind, bytes, isEven } = call;
      if (kind === 'gather' || kind === 'scatter') {
        const threshold = thresholdOf(kind, SCRIPT_NAMES);
        return { name: SCRIPT_NAMES[Number(bytes > threshold)], script: SCRIPTS[kind](group, call, threshold) };
      }
      const isLong = bytes > thresholdOf(kind, Object.keys(SCHEDULES[kind])) || (kind === 'alltoall' && !isEven);
      const [name, schedule] = Object.entries(SCHEDULES[kind])[Number(isLong)];
      return { name, schedule };
    };
    return { offer: (group) => ({ select: (call) => select(group, call) }) };
  },
});
