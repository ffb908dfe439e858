import { clock } from '../../framework/progress/event-loop';

/** A poll must take this long to count, which is about what the kernel needs to copy 32 KiB. */
const LEAST_WORK_MS = 0.008;
/** It must also take this many times the quickest poll, so that a machine with slow system calls still comes to rest. */
const LEAST_FACTOR = 8;

/**
 * A provider in software moves a long transfer's bytes within our polls, and reports nothing until the end, or on the
 * side that is read from, nothing at all. A wait that took those polls for idle would sleep in mid-transfer. Only a
 * poll's duration tells that it has worked.
 */
export class WorkMeter {
  private startedAt = NaN;
  private quickestMs = Infinity;

  constructor(private readonly now: () => number = clock) {}

  start(): void {
    this.startedAt = this.now();
  }

  /** Asked after a poll that reported nothing. */
  hasWorked(): boolean {
    const tookMs = this.now() - this.startedAt;
    this.quickestMs = Math.min(this.quickestMs, tookMs);
    return tookMs > LEAST_WORK_MS && tookMs > LEAST_FACTOR * this.quickestMs;
  }
}
