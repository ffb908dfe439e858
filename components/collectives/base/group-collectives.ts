import type {
  AlgorithmReport,
  CollectiveKind,
  GroupCollectives,
  Operands,
  Reducer,
} from '../../../framework/contracts/collectives';
import type { Group } from '../../../framework/contracts/peers';
import type { Operation } from '../../../framework/contracts/progress';
import { freedError, type RankwireError } from '../../../framework/errors';
import { Collective } from './collective';
import { Exchange } from './exchange';
import { GroupView } from './group';
import { Planner } from './planner';
import type { Resources } from './resources';
import { Sequence } from './sequence';
import { ShortWay } from './short-way';

/** Turns each call into a collective, and queues it. */
export class QueuedCollectives extends ShortWay implements GroupCollectives {
  private readonly view: GroupView;

  constructor(group: Group, resources: Resources) {
    const view = new GroupView(group, resources.progress.policy);
    const planner = new Planner(view, resources.components());
    super(group, planner, new Sequence(group, planner, resources), resources);
    this.view = view;
  }

  /** `parent` is the signature of the call that this one is a step of. */
  start(kind: CollectiveKind, operands: Operands, parent = 0): Operation {
    const call = this.planner.callOf(kind, this.bytesOf(kind, operands), operands, parent);
    return this.sequence.submit(new Collective(this.sequence, call, operands.input, operands.output));
  }

  exchange(mine: Uint8Array): Operation<Uint8Array[]> {
    return this.sequence.submit(
      new Exchange(this.sequence, this.planner, this.resources.memory, mine, this.group.size),
    );
  }

  abandonNext(reason: RankwireError): void {
    this.sequence.abandonNext(reason);
  }

  algorithmFor(kind: CollectiveKind, bytes: number, reducer: Reducer | null): AlgorithmReport {
    return this.planner.report(this.planner.callOf(kind, bytes, { reducer }));
  }

  free(): void {
    this.sequence.close(freedError());
    this.planner.free();
    this.view.free();
  }

  private bytesOf(kind: CollectiveKind, { input, output, sizes }: Operands): number {
    if (kind === 'alltoall') return sizes ? 0 : input!.size / this.group.size;
    if (kind === 'allgather') return output!.size / this.group.size;
    return (kind === 'scatter' ? output : (input ?? output))?.size ?? 0;
  }
}
