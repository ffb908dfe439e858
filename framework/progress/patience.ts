import { performance } from 'node:perf_hooks';
import { libc } from '../native/libc';

const YIELD_AFTER_MS = 0.03;
const CROWDED_SPIN_MS = 0.005;
/** A yield that takes longer than this has run another thread. */
const SLOW_YIELD_MS = 0.02;
const LONGEST_CROWDING_MS = 50;

/**
 * Decides when spinning should give way to sleep. A long spin offers the core to others now and then; if one takes it,
 * there are more threads than cores, and for a while spins are kept very short.
 */
export class Patience {
  private idleSince = -1;
  private crowdedUntil = 0;

  constructor(private readonly spinMs: number) {}

  /** Something happened. Reads no clock. */
  reset(): void {
    this.idleSince = -1;
  }

  idleFor(now: number): number {
    if (this.idleSince < 0) this.idleSince = now;
    return now - this.idleSince;
  }

  shouldSpin(now: number): boolean {
    const idle = this.idleFor(now);
    if (idle >= this.spinMs) return false;
    if (now < this.crowdedUntil) return idle < CROWDED_SPIN_MS;
    if (idle < YIELD_AFTER_MS) return true;
    libc.schedYield();
    const away = performance.now() - now;
    if (away > SLOW_YIELD_MS) this.crowdedUntil = now + Math.min(10 * away, LONGEST_CROWDING_MS);
    return true;
  }
}
