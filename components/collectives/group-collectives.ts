import type { BlockSizes, GroupCollectives, Reducer, Repeatable } from '../../framework/contracts/collectives';
import type { Payload } from '../../framework/contracts/memory';
import type { Group } from '../../framework/contracts/peers';
import type { Operation } from '../../framework/contracts/progress';
import type { RankwireError } from '../../framework/errors';
import type { Memory } from '../../framework/memory/memory';
import { Collective } from './collective';
import { Exchange } from './exchange';
import type { Plan, Planner } from './planner';
import type { Sequence } from './sequence';

const NO_ROOT = 0;

/** Turns each call into a plan, and queues it. */
export class PlannedCollectives implements GroupCollectives {
  constructor(
    private readonly group: Group,
    private readonly planner: Planner,
    private readonly sequence: Sequence,
    private readonly memory: Memory,
  ) {}

  get isIdle(): boolean {
    return this.sequence.isIdle;
  }

  barrier(): Repeatable {
    return this.run(this.planner.plan('barrier', 0, NO_ROOT, null), null, null, null);
  }

  exchange(mine: Uint8Array): Operation<Uint8Array[]> {
    return this.sequence.submit(new Exchange(this.sequence, this.planner, this.memory, mine));
  }

  broadcast(data: Payload, root: number): Repeatable {
    const plan = this.planner.plan('broadcast', data.size, root, null);
    return root === this.group.rank ? this.run(plan, data, null, null) : this.run(plan, null, data, null);
  }

  reduce(data: Payload, into: Payload | null, reducer: Reducer, root: number): Repeatable {
    return this.run(this.planner.plan('reduce', data.size, root, reducer), data, into, reducer);
  }

  allreduce(data: Payload, into: Payload, reducer: Reducer): Repeatable {
    return this.run(this.planner.plan('allreduce', data.size, NO_ROOT, reducer), data, into, reducer);
  }

  gather(data: Payload, into: Payload | null, sizes: BlockSizes, root: number): Operation {
    return this.run(this.planner.planBlocks('gather', data.size, sizes, root), data, into, null);
  }

  scatter(data: Payload | null, into: Payload, sizes: BlockSizes, root: number): Operation {
    return this.run(this.planner.planBlocks('scatter', into.size, sizes, root), data, into, null);
  }

  allgather(data: Payload, into: Payload, sizes: BlockSizes): Repeatable {
    return this.run(this.planner.planBlocks('allgather', data.size, sizes, NO_ROOT), data, into, null);
  }

  alltoall(data: Payload, into: Payload, sizes: BlockSizes, intoSizes: BlockSizes): Repeatable {
    const plan =
      sizes && intoSizes
        ? this.planner.planUnevenAlltoall(sizes, intoSizes)
        : this.planner.plan('alltoall', data.size / this.group.size, NO_ROOT, null);
    return this.run(plan, data, into, null);
  }

  abandonNext(reason: RankwireError): void {
    this.sequence.abandonNext(reason);
  }

  private run(plan: Plan, input: Payload | null, output: Payload | null, reducer: Reducer | null): Repeatable {
    return this.sequence.submit(new Collective(this.sequence, plan, input, output, reducer));
  }
}
