import type { Collectives } from '../../framework/contracts/collectives';
import type { Group } from '../../framework/contracts/peers';
import type { Operation, Steps } from '../../framework/contracts/progress';
import type { RankwireError } from '../../framework/errors';
import { Latch } from '../../framework/progress/latch';
import { waitFor } from '../../framework/progress/procedure';
import { Queue } from '../../framework/queue';

/**
 * The barriers of all the windows on one group. Each starts only after a flush, at a moment that differs from member
 * to member. So they take turns in the order called, and in a group of their own, apart from the program's collectives.
 */
export class Barriers {
  private readonly group: Group;
  private readonly waiting = new Queue<Latch>();
  private busy = false;
  /** The parent group, and each window until it closes: a window may outlive its communicator. */
  private holders = 1;

  constructor(
    private readonly collectives: Collectives,
    parent: Group,
  ) {
    this.group = parent.twin('windows');
  }

  retain(): void {
    this.holders++;
  }

  free(): void {
    if (--this.holders === 0) this.group.namespace.free(this.group.name);
  }

  /** For a member with nothing to flush. Null if an earlier barrier has yet to start. */
  now(): Operation | null {
    return this.busy ? null : this.collectives.of(this.group).barrier();
  }

  /** Enters the barrier even if a flushed operation failed, since the others wait there. Returns that failure. */
  *after(flush: () => Operation): Steps<RankwireError | null> {
    const turn = new Latch('the wait for an earlier fence');
    if (this.busy) this.waiting.push(turn);
    else turn.succeed();
    this.busy = true;
    let failure: RankwireError | null;
    let barrier: Operation;
    try {
      yield* waitFor(turn);
      failure = yield* failureOf(flush());
      barrier = this.collectives.of(this.group).barrier();
    } catch (thrown) {
      this.abandon(thrown as RankwireError);
      throw thrown;
    } finally {
      if (turn.error === null) this.passTurn();
    }
    yield* waitFor(barrier);
    return failure;
  }

  /** For a member that will not enter a barrier: the others would wait for ever, or take its next one for this one. */
  abandon(reason: RankwireError): void {
    this.collectives.of(this.group).abandonNext(reason);
  }

  private passTurn(): void {
    while (this.waiting.peek()?.settled) this.waiting.shift();
    this.busy = this.waiting.length > 0;
    this.waiting.shift()?.succeed();
  }
}

function* failureOf(flush: Operation): Steps<RankwireError | null> {
  try {
    yield* waitFor(flush);
    return null;
  } catch (thrown) {
    const error = thrown as RankwireError;
    if (error.code === 'ABORTED' || error.code === 'TIMEOUT') throw error;
    return error;
  }
}
