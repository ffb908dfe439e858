import { availableParallelism, cpus } from 'node:os';
import { performance } from 'node:perf_hooks';
import { libc } from '../native/libc';

const YIELD_AFTER_MS = 0.03;
/** A yield that takes longer than this has run another thread. */
const SLOW_YIELD_MS = 0.004;
/** After a sleep that ended soon, as within a long transfer, spins are this many times longer. */
const STRETCH = 5;

/**
 * Decides when spinning should give way to sleep. A long spin offers the core to others; while someone takes it, there
 * are more threads than cores, and every spin offers it at once. Sleeping at once instead would be a trap: the kernel
 * wakes a rank on its waker's core, and parts two ranks only while both stay runnable.
 */
export class Patience {
  private idleSince = -1;
  private crowded = false;
  private gaveUpAt = -1;
  private stretch = 1;

  constructor(private spinMs: number) {}

  /** With more ranks than cores, spinning only delays the rank that is awaited. */
  shareHostWith(ranks: number): void {
    // A rank that its launcher has bound to one core is not sharing it for that reason.
    const cores = availableParallelism() > 1 ? availableParallelism() : cpus().length;
    if (ranks > cores) this.spinMs = 0;
  }

  /** Something happened. Reads no clock. */
  reset(): void {
    this.idleSince = -1;
  }

  idleFor(now: number): number {
    if (this.idleSince < 0) {
      this.idleSince = now;
      if (this.gaveUpAt >= 0) this.stretch = now - this.gaveUpAt < STRETCH * this.spinMs ? STRETCH : 1;
      this.gaveUpAt = -1;
    }
    return now - this.idleSince;
  }

  shouldSpin(now: number): boolean {
    const idle = this.idleFor(now);
    if (idle >= this.stretch * this.spinMs) {
      if (this.gaveUpAt < 0) this.gaveUpAt = now;
      return false;
    }
    if (idle < YIELD_AFTER_MS && !this.crowded) return true;
    libc.schedYield();
    this.crowded = performance.now() - now > SLOW_YIELD_MS;
    return true;
  }
}
