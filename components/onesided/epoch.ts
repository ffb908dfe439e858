import type { Operation } from '../../framework/contracts/progress';
import type { RankwireError } from '../../framework/errors';
import { BaseOperation } from '../../framework/progress/operation';

class Flush extends BaseOperation {
  failure: RankwireError | null = null;

  constructor(
    private readonly flushes: Set<Flush>,
    readonly rank: number | null,
    readonly lastSequence: number,
    public remaining: number,
  ) {
    super();
    if (remaining === 0) this.succeed();
    else flushes.add(this);
  }

  cancel(reason: RankwireError): void {
    this.end(reason);
  }

  end(error: RankwireError | null): void {
    this.flushes.delete(this);
    if (error === null) this.succeed();
    else this.fail(error);
  }

  describe(): string {
    return this.rank === null ? 'flush of a window' : `flush to rank ${this.rank}`;
  }
}

/** Counts a window's pending operations, for those who wait for them. */
export class Epoch {
  private pending = 0;
  private readonly pendingByRank = new Map<number, number>();
  private readonly flushes = new Set<Flush>();
  private lastSequence = 0;

  get isIdle(): boolean {
    return this.pending === 0;
  }

  enter(rank: number): number {
    this.count(rank, 1);
    return ++this.lastSequence;
  }

  leave({ rank, sequence, error }: { rank: number; sequence: number; error: RankwireError | null }): void {
    this.count(rank, -1);
    if (this.flushes.size === 0) return;
    // The end of one flush can start another, which has not counted this operation.
    for (const flush of [...this.flushes]) {
      if (sequence > flush.lastSequence || (flush.rank !== null && flush.rank !== rank)) continue;
      // An operation that was cancelled left nothing half done.
      if (error?.code !== 'ABORTED' && error?.code !== 'TIMEOUT') flush.failure ??= error;
      if (--flush.remaining === 0) flush.end(flush.failure);
    }
  }

  flush(rank: number | null): Operation {
    const remaining = rank === null ? this.pending : (this.pendingByRank.get(rank) ?? 0);
    return new Flush(this.flushes, rank, this.lastSequence, remaining);
  }

  private count(rank: number, change: number): void {
    this.pending += change;
    this.pendingByRank.set(rank, (this.pendingByRank.get(rank) ?? 0) + change);
  }
}
