import { performance } from 'node:perf_hooks';
import type { Counter } from '../counters';
import { RankwireError } from '../errors';
import type { Operation } from './operation';
import type { Patience } from './patience';
import type { Sources } from './sources';
import { timedOut, type PendingOperation } from './waiter';

const POLLS_PER_CLOCK = 8;
const LONGEST_SLEEP_MS = 100;

/** The long wait of a Sync call: it spins while patience lasts, then sleeps in poll(). */
export class Blocking {
  /** Called when a signal interrupts a sleep, since the signal's own listeners cannot run. */
  onInterrupted: ((blocked: PendingOperation) => void) | null = null;
  private inProgramCall = false;

  constructor(
    private readonly sources: Sources,
    private readonly patience: Patience,
    private readonly sleeps: Counter,
  ) {}

  /** Runs the program's own function from within progress, where it may start operations but not wait for them. */
  callProgram(action: () => void): void {
    const { inProgramCall } = this;
    this.inProgramCall = true;
    try {
      this.sources.withhold(action);
    } finally {
      this.inProgramCall = inProgramCall;
    }
  }

  checkAllowed(): void {
    if (this.inProgramCall) throw blockedInProgramCall();
  }

  until(operation: Operation<unknown>, timeout: number): void {
    const { sources, patience } = this;
    if (this.inProgramCall) operation.cancel(blockedInProgramCall());
    this.checkAllowed();
    const since = performance.now();
    let deadline = since + timeout;
    patience.reset();
    while (!operation.settled) {
      const now = performance.now();
      if (now >= deadline) {
        deadline = Infinity;
        sources.pollThoroughly();
        if (!operation.settled) operation.cancel(timedOut(operation, timeout));
      } else if (!patience.shouldSpin(now)) {
        const sleepMs = sources.prepareToSleep(patience.idleFor(now));
        if (sleepMs > 0) this.sleeps.value++;
        if (!sources.sleep(Math.min(sleepMs, deadline - now, LONGEST_SLEEP_MS)))
          this.onInterrupted?.({ operation: operation.describe(), ageMs: now - since });
      }
      for (let i = 0; i < POLLS_PER_CLOCK && !operation.settled; i++) if (sources.poll() > 0) patience.reset();
    }
  }
}

function blockedInProgramCall(): RankwireError {
  return new RankwireError('WOULD_DEADLOCK', 'a Sync call cannot wait inside a reduction function');
}
