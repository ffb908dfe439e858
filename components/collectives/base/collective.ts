import type { Payload, TypedArray } from '../../../framework/contracts/memory';
import type { Group } from '../../../framework/contracts/peers';
import type { Wait } from '../../../framework/contracts/progress';
import type { RankwireError } from '../../../framework/errors';
import { bufferGone } from '../../../framework/memory/bytes';
import { copyElements } from '../../../framework/memory/elements';
import { BaseOperation } from '../../../framework/progress/operation';
import type { Call } from './planner';
import type { Move } from './workspace';

export interface CollectiveOwner {
  readonly group: Group;
  submit(collective: Collective<unknown>): void;
  abandon(collective: Collective<unknown>, reason: RankwireError): void;
}

/** A call, and the data to run it on. */
export class Collective<T = void> extends BaseOperation<T> {
  /** Its place among the group's collectives, the same on every member. */
  index = 0;
  /** The plan applied to the data. It is kept for a repeat. */
  moves: readonly Move[] | null = null;
  isRepeated = false;
  private staged: TypedArray | null = null;
  private target: TypedArray | null = null;

  constructor(
    private readonly owner: CollectiveOwner,
    public call: Call,
    public input: Payload | null,
    public output: Payload | null,
  ) {
    super();
  }

  /** Only once it has succeeded: becomes the group's next collective, on the same data and with nothing to prepare. */
  repeat(): void {
    this.isRepeated = true;
    this.settled = false;
    this.listener = null;
    this.owner.submit(this);
  }

  /** Copies its `output` to `target` once it has succeeded, and before the group's next collective starts. */
  deliver(output: TypedArray, target: TypedArray): void {
    this.staged = output;
    this.target = this.error === null ? target : null;
    if (this.settled) this.proceed();
  }

  /** Called when the plan has run. Sets `result`, or sets up a further call and returns true. */
  proceed(): boolean {
    const { staged, target } = this;
    this.target = null;
    if (target !== null) copyOut(staged!, target);
    return false;
  }

  cancel(reason: RankwireError): void {
    if (!this.settled) this.owner.abandon(this, reason);
  }

  describe(): string {
    return this.call.kind;
  }

  waits(): Wait[] {
    return [{ call: this.call.kind, group: this.owner.group, peer: 'all' }];
  }
}

function copyOut(staged: TypedArray, target: TypedArray): void {
  try {
    copyElements.call(target, staged);
  } catch {
    throw bufferGone();
  }
}
