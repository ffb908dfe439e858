import { performance } from 'node:perf_hooks';

/** A longer pause between two tries was spent on something else. */
const LONGEST_COUNTED_MS = 100;

/** Ends the retries of a call that keeps failing for a reason on this side. Only time spent retrying counts. */
export class RetryBudget {
  private spentMs = 0;
  private lastFailure = -Infinity;

  constructor(private readonly limitMs: number) {}

  /** Notes a failure. */
  mayRetry(): boolean {
    const now = performance.now();
    this.spentMs += Math.min(now - this.lastFailure, LONGEST_COUNTED_MS);
    this.lastFailure = now;
    return this.spentMs < this.limitMs;
  }

  reset(): void {
    this.spentMs = 0;
  }
}
