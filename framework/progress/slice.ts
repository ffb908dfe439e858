import { performance } from 'node:perf_hooks';

/** The event loop gets a turn at least this often. */
export const SLICE_MS = 1;
const MOST_CALLS_PER_CLOCK = 32;
export const RESOLVED = Promise.resolve();

/** The time for which promise calls may keep the event loop from turning. */
export class Slice {
  /** The last reading of the clock. */
  now = 0;
  private start = 0;
  private spent = false;
  private callsPerClock = 1;
  private callsUntilClock = 1;
  private nextTurn: Promise<void> | null = null;

  begin(): void {
    this.spent = false;
    this.start = this.now = performance.now();
    this.callsUntilClock = this.callsPerClock = 1;
  }

  /** Reads the clock only every few calls while calls are quick. */
  isSpent(): boolean {
    return --this.callsUntilClock > 0 ? this.spent : this.readClock();
  }

  /** Says that the work since the last `isSpent` may have been slow. */
  distrust(): void {
    this.callsUntilClock = 1;
  }

  /** An immediate costs as much as ten messages, so all who wait for a turn share one. */
  afterTurn<T>(settled: Promise<T>): Promise<T> {
    this.nextTurn ??= new Promise((resolve) =>
      setImmediate(() => {
        this.nextTurn = null;
        resolve();
      }),
    );
    return settled === RESOLVED ? (this.nextTurn as Promise<T>) : this.nextTurn.then(() => settled);
  }

  private readClock(): boolean {
    const now = performance.now();
    const quick = now - this.now < SLICE_MS / 10;
    this.callsUntilClock = this.callsPerClock = quick ? Math.min(2 * this.callsPerClock, MOST_CALLS_PER_CLOCK) : 1;
    this.now = now;
    return (this.spent = now - this.start > SLICE_MS);
  }
}
