import type { BlockSizes, Reducer } from '../../framework/contracts/collectives';
import { allgatherByDoubling, allgatherByRing } from './algorithms/allgather';
import { alltoallByHops, alltoallDirectly, swapBlocks } from './algorithms/alltoall';
import { barrier } from './algorithms/barrier';
import { allreduceByDoubling, allreduceByHalving, reduceByHalving, reduceByTree } from './algorithms/reductions';
import * as rooted from './algorithms/rooted';
import { Blocks } from './algorithms/shape';
import type { Thresholds } from './params';
import { Schedule } from './schedule';
import { signatureOf } from './signature';

/** For small data, which wants few rounds; and for large, which wants few bytes moved. */
const ALGORITHMS = {
  barrier: [barrier, barrier],
  broadcast: [rooted.broadcastByTree, rooted.broadcastByRing],
  reduce: [reduceByTree, reduceByHalving],
  allreduce: [allreduceByDoubling, allreduceByHalving],
  gather: [rooted.gatherByTree, rooted.gatherDirectly],
  scatter: [rooted.scatterByTree, rooted.scatterDirectly],
  allgather: [allgatherByDoubling, allgatherByRing],
  alltoall: [alltoallByHops, alltoallDirectly],
};

type Kind = keyof typeof ALGORITHMS;

export interface Plan {
  readonly kind: Kind;
  /** The whole of the data for a broadcast or reduction; otherwise one block, on average. */
  readonly bytes: number;
  readonly root: number;
  readonly reducerId: number;
  readonly schedule: Schedule;
  /** The tag of all its messages: a hash of what the ranks must agree on. */
  readonly signature: number;
}

/** A loop seldom makes calls of more shapes than this. */
const CACHED_PLANS = 16;

/**
 * Chooses algorithms for one rank of a group. The two algorithms of a collective begin with messages between the same
 * ranks, so ranks whose sizes lie on either side of a threshold see each other's signatures instead of waiting for ever.
 */
export class Planner {
  private readonly cached: Plan[] = [];
  private nextSlot = 0;

  constructor(
    private readonly rank: number,
    private readonly size: number,
    private readonly thresholds: Thresholds,
  ) {}

  plan(kind: Kind, bytes: number, root: number, reducer: Reducer | null): Plan {
    const { cached } = this;
    const reducerId = reducer === null ? 0 : reducer.id;
    for (let slot = 0; slot < cached.length; slot++) {
      const plan = cached[slot];
      if (plan.kind === kind && plan.bytes === bytes && plan.root === root && plan.reducerId === reducerId) return plan;
    }
    const plan = this.build(kind, bytes, root, reducer, null);
    cached[this.nextSlot] = plan;
    this.nextSlot = (this.nextSlot + 1) % CACHED_PLANS;
    return plan;
  }

  planBlocks(kind: Kind, blockBytes: number, sizes: BlockSizes, root: number): Plan {
    if (sizes === null) return this.plan(kind, blockBytes, root, null);
    return this.build(kind, sizes.reduce((sum, size) => sum + size) / this.size, root, null, sizes);
  }

  /** No rank knows all the sizes, so they are not in the signature; each message's length is checked instead. */
  planUnevenAlltoall(sizes: readonly number[], intoSizes: readonly number[]): Plan {
    const schedule = new Schedule(this.rank, this.size);
    swapBlocks(schedule, Blocks.sized(sizes), Blocks.sized(intoSizes));
    return { kind: 'alltoall', bytes: 0, root: 0, reducerId: 0, schedule, signature: signatureOf('alltoall') };
  }

  private build(kind: Kind, bytes: number, root: number, reducer: Reducer | null, sizes: BlockSizes): Plan {
    const { size } = this;
    const schedule = new Schedule(this.rank, size);
    const blocks = sizes ? Blocks.sized(sizes) : Blocks.evenly(bytes * size, size);
    const large = kind !== 'barrier' && bytes > this.thresholds[`${kind}Threshold`];
    const [forSmall, forLarge] = ALGORITHMS[kind];
    (large ? forLarge : forSmall)(schedule, { bytes, root, blocks, elementSize: reducer?.elementSize ?? 1 });
    const reducerId = reducer?.id ?? 0;
    const signature = signatureOf(kind, bytes, root, reducerId, large, sizes);
    return { kind, bytes, root, reducerId, schedule, signature };
  }
}
