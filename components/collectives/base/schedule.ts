import {
  SCRATCH,
  span,
  type CollectiveGroup,
  type Direct,
  type Schedule,
  type Script,
  type Span,
  type SubgroupOperands,
} from '../../../framework/contracts/algorithms';
import type { CollectiveKind } from '../../../framework/contracts/collectives';
import type { Operation } from '../../../framework/contracts/progress';

export const NOTHING = span(SCRATCH, 0, 0);
/** As the length of a span: all of its area. */
export const WHOLE = -1;

/** A step that is more than one transfer. Its `source` is its input, and its `span` its output. */
export type Task =
  | { readonly script: Script }
  | { readonly direct: Direct }
  /** Work on a device, which may give something to wait for. */
  | { readonly run: () => Operation | void }
  | { readonly group: CollectiveGroup; readonly kind: CollectiveKind; readonly operands: SubgroupOperands };

export interface Step {
  readonly action: 'send' | 'sendCopy' | 'receive' | 'combine' | 'copy' | 'task';
  readonly peer: number;
  /** What is sent or written. */
  readonly span: Span;
  /** The local operand of `combine` and `copy`. */
  readonly source: Span;
  readonly task: Task | null;
  /** Whether all earlier steps must have finished first. */
  readonly waits: boolean;
}

export class StepList implements Schedule {
  readonly steps: Step[] = [];
  scratchBytes = 0;
  private waits = false;

  constructor(
    readonly rank: number,
    readonly size: number,
  ) {}

  send(to: number, what: Span): void {
    this.add('send', to, what, NOTHING);
  }

  sendCopy(to: number, what: Span): void {
    this.add('sendCopy', to, what, NOTHING);
  }

  receive(from: number, into: Span): void {
    this.add('receive', from, into, NOTHING);
  }

  combine(from: number, into: Span, mine: Span): void {
    this.add('combine', from, into, mine);
  }

  copy(into: Span, from: Span): void {
    this.add('copy', this.rank, into, from);
  }

  collective(group: CollectiveGroup, kind: CollectiveKind, operands: SubgroupOperands): void {
    this.perform({ group, kind, operands }, operands.input ?? NOTHING, operands.output ?? NOTHING);
  }

  perform(task: Task, input: Span, output: Span): void {
    this.add('task', this.rank, output, input, task);
  }

  wait(): void {
    this.waits = true;
  }

  neighbour(distance: number): number {
    return (this.rank + distance + this.size) % this.size;
  }

  private add(action: Step['action'], peer: number, span: Span, source: Span, task: Task | null = null): void {
    if (peer >>> 0 !== peer || peer >= this.size) throw new RangeError(`its algorithm names the rank ${peer}`);
    this.steps.push({ action, peer, span, source, task, waits: this.waits });
    this.waits = false;
    if (span.area === SCRATCH) this.scratchBytes = Math.max(this.scratchBytes, span.offset + span.length);
  }
}
