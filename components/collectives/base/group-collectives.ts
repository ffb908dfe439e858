import type {
  AlgorithmReport,
  CollectiveKind,
  GroupCollectives,
  Operands,
  Reducer,
} from '../../../framework/contracts/collectives';
import type { Group } from '../../../framework/contracts/peers';
import type { Operation } from '../../../framework/contracts/progress';
import { asRankwireError, freedError, type RankwireError } from '../../../framework/errors';
import { Collective } from './collective';
import { Exchange } from './exchange';
import type { Resources } from './executor';
import { GroupView } from './group';
import { Planner } from './planner';
import { Sequence } from './sequence';
import { ShortWay } from './short-way';

const NO_OPERANDS: Operands = { input: null, output: null };

/** Turns each call into a collective, and queues it. */
export class QueuedCollectives implements GroupCollectives {
  readonly startShort: GroupCollectives['startShort'];
  private readonly view: GroupView;
  private readonly planner: Planner;
  private readonly sequence: Sequence;
  private readonly shortWay: ShortWay;

  constructor(
    private readonly group: Group,
    private readonly resources: Resources,
  ) {
    this.view = new GroupView(group, resources.progress.policy);
    try {
      this.planner = new Planner(this.view, resources.components());
    } catch (thrown) {
      throw asRankwireError(thrown, 'COMPONENT_FAILED', 'collectives: a component could not make its offer');
    }
    this.sequence = new Sequence(group, this.planner, resources);
    this.shortWay = new ShortWay(group, this.planner, this.sequence, resources);
    this.startShort = this.shortWay.start.bind(this.shortWay);
  }

  /** `parent` is the signature of the call that this one is a step of. */
  start(kind: CollectiveKind, operands: Operands, parent = 0): Operation {
    const call = this.planner.callOf(kind, this.bytesOf(kind, operands), operands, parent);
    return this.sequence.submit(new Collective(this.sequence, call, operands.input, operands.output));
  }

  barrier(mayBlock = false): Operation {
    const short = this.shortWay.barrier(mayBlock);
    if (short !== null) return short;
    this.group.namespace.checkOpen();
    this.resources.progress.mayBlock = mayBlock;
    return this.start('barrier', NO_OPERANDS);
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
