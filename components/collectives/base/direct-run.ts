import type { Continuation, DirectWait } from '../../../framework/contracts/algorithms';
import type { TypedArray } from '../../../framework/contracts/memory';
import type { Group } from '../../../framework/contracts/peers';
import { asRankwireError, RankwireError } from '../../../framework/errors';
import { bufferGone } from '../../../framework/memory/bytes';
import { BaseOperation } from '../../../framework/progress/operation';

/** So much is done before the event loop has a chance to turn. */
const CONTINUATIONS_PER_POLL = 4;
/** A rank that is short of descriptors cannot send its wake-up. */
const LONGEST_SLEEP_MS = 1000;

/** The rest of a direct call, for progress to poll. */
export class DirectRun extends BaseOperation {
  constructor(
    private readonly group: Group,
    readonly wait: DirectWait,
    private rest: Continuation | null,
    private readonly arrays: readonly TypedArray[],
  ) {
    super();
  }

  /** Returns whether it got further. */
  poll(): boolean {
    const { group, wait } = this;
    let turns = 0;
    try {
      if (group.namespace.endedBy) throw group.namespace.endedBy;
      for (; this.rest !== null && turns < CONTINUATIONS_PER_POLL && wait.isReady(0); turns++) this.rest = this.rest();
      if (turns === 0) {
        // Looking a peer up connects to it, which is how its death is noticed.
        const { lost } = group.peerAt(wait.awaited);
        if (lost === null) return false;
        const { awaited } = wait;
        if (!wait.isReady(0) && wait.awaited === awaited) throw lost;
      }
    } catch (thrown) {
      this.cancel(failureOf(thrown, this.arrays));
    }
    if (this.rest === null) this.succeed();
    return true;
  }

  /** Returns how long the runtime may sleep. */
  prepareToSleep(): number {
    const { wait } = this;
    const { awaited } = wait;
    wait.requestWakeUp();
    try {
      return wait.isReady(0) || wait.awaited !== awaited ? 0 : LONGEST_SLEEP_MS;
    } catch {
      // The next poll meets the same error.
      return 0;
    }
  }

  cancel(reason: RankwireError): void {
    if (this.settled) return;
    this.wait.abandon();
    this.fail(reason);
  }

  describe(): string {
    return `the wait for rank ${this.wait.awaited}`;
  }
}

/** `arrays` are those of the call that were not empty. A direct call does not check them, but trips over one that is gone. */
export function failureOf(thrown: unknown, arrays: readonly TypedArray[]): RankwireError {
  if (!(thrown instanceof RankwireError) && arrays.some((array) => array[0] === undefined)) return bufferGone();
  return asRankwireError(thrown, 'COMPONENT_FAILED', 'collectives');
}
