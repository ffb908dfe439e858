/** The three pieces of memory that a collective works on. */
export const INPUT = 0;
export const OUTPUT = 1;
export const SCRATCH = 2;
export type Area = typeof INPUT | typeof OUTPUT | typeof SCRATCH;

export interface Span {
  readonly area: Area;
  readonly offset: number;
  readonly length: number;
}

export function span(area: Area, offset: number, length: number): Span {
  return { area, offset, length };
}

export const NOTHING = span(SCRATCH, 0, 0);

export interface Step {
  readonly action: 'send' | 'sendCopy' | 'receive' | 'combine' | 'copy';
  readonly peer: number;
  /** What is sent or written. */
  readonly span: Span;
  /** The local operand of `combine` and `copy`. */
  readonly source: Span;
  /** Whether all earlier steps must have finished first. */
  readonly waits: boolean;
}

/** One rank's part in a collective, as data: an algorithm writes it once, and the executor runs it many times. */
export class Schedule {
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

  /** Like `send`, but later steps may overwrite the span at once. */
  sendCopy(to: number, what: Span): void {
    this.add('sendCopy', to, what, NOTHING);
  }

  receive(from: number, into: Span): void {
    this.add('receive', from, into, NOTHING);
  }

  /** Reduces a message with `mine` as it arrives. The lower rank's operand is the left one. */
  combine(from: number, into: Span, mine: Span): void {
    this.add('combine', from, into, mine);
  }

  copy(into: Span, from: Span): void {
    this.add('copy', this.rank, into, from);
  }

  /** Steps between two waits run at the same time. */
  wait(): void {
    this.waits = true;
  }

  /** The rank `distance` places further round the ring. */
  neighbour(distance: number): number {
    return (this.rank + distance + this.size) % this.size;
  }

  private add(action: Step['action'], peer: number, span: Span, source: Span): void {
    this.steps.push({ action, peer, span, source, waits: this.waits });
    this.waits = false;
    if (span.area === SCRATCH) this.scratchBytes = Math.max(this.scratchBytes, span.offset + span.length);
  }
}
