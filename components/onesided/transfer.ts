import type { Payload } from '../../framework/contracts/memory';
import type { WindowRange } from '../../framework/contracts/onesided';
import type { Direction } from '../../framework/contracts/rma';
import type { RankwireError } from '../../framework/errors';
import type { Accumulator } from './accumulator';
import type { Epoch } from './epoch';
import { DataOperation } from './operation';
import type { EmulatedRange } from './requester';
import type { Target } from './target';

/** How many ranges of one operation are under way at once, so that a long strided one takes little memory. */
const MAX_STEPS = 1024;

/** One range of a transfer, by RDMA or by messages. */
class Step implements EmulatedRange {
  readonly direction: Direction;
  readonly payload: Payload;
  readonly accumulator: Accumulator | undefined;

  constructor(
    private readonly transfer: WindowTransfer,
    readonly position: number,
    readonly offset: number,
    readonly length: number,
    public emulated: boolean,
  ) {
    this.direction = transfer.direction;
    this.payload = transfer.payload;
    this.accumulator = transfer.accumulator;
  }

  start(): boolean {
    return this.transfer.start();
  }

  done(error: RankwireError | null): void {
    this.transfer.onStepDone(this, error);
  }
}

/** A put or get that goes through the transport, range by range. A put with an accumulator goes by messages alone. */
export class WindowTransfer extends DataOperation {
  private ranges: Iterator<WindowRange> | null;
  private position = 0;
  private steps = 0;
  private issuing = false;
  private failure: RankwireError | null = null;

  constructor(
    epoch: Epoch,
    rank: number,
    private readonly target: Target,
    readonly direction: Direction,
    payload: Payload,
    ranges: Iterable<WindowRange>,
    readonly accumulator?: Accumulator,
  ) {
    super(epoch, rank, target.peer, accumulator ? 'accumulate' : direction, payload);
    this.ranges = ranges[Symbol.iterator]();
    if (!payload.device?.deferUntilReady(() => this.issue())) this.issue();
  }

  onStepDone(step: Step, error: RankwireError | null): void {
    if (this.settled) return;
    if (!step.emulated && (error?.code === 'RESOURCE_EXHAUSTED' || error?.code === 'UNAVAILABLE')) {
      step.emulated = true;
      this.target.emulate(step);
      return this.target.pump();
    }
    this.failure ??= error;
    if (--this.steps <= MAX_STEPS / 2) this.issue();
  }

  private issue(): void {
    if (this.issuing) return;
    this.issuing = true;
    while (this.ranges !== null && this.failure === null && this.steps < MAX_STEPS) {
      const next = this.ranges.next();
      if (next.done) this.ranges = null;
      else this.issueRange(next.value);
    }
    this.issuing = false;
    if (this.steps === 0) this.end(this.failure);
    else this.target.pump();
  }

  private issueRange({ offset, length }: WindowRange): void {
    if (this.accumulator) return this.issueStep(offset, offset + length, true);
    const { start, end } = this.target.reachable(this.direction, offset, length);
    this.issueStep(offset, start, true);
    this.issueStep(start, end, false);
    this.issueStep(end, offset + length, true);
  }

  private issueStep(start: number, end: number, emulated: boolean): void {
    if (start === end) return;
    const step = new Step(this, this.position, start, end - start, emulated);
    this.position += step.length;
    this.steps++;
    if (emulated) this.target.emulate(step);
    else this.target.transfer(step);
  }
}
