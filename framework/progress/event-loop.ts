import { scheduler } from 'node:timers/promises';
import { MessageChannel } from 'node:worker_threads';

/*
 * All that the runtime needs of time and of the event loop. Users' tests replace the usual timers and clocks, before
 * or after loading us, and messages must flow all the same. No library of fake timers replaces what is used here.
 */
const { uptime } = process;
// Bun's is not on the prototype.
const wait: (ms: number, options: { ref: boolean }) => Promise<void> =
  Object.getPrototypeOf(scheduler).wait ?? scheduler.wait;

export const RESOLVED = Promise.resolve();

/** Milliseconds since the process started. */
export function clock(): number {
  return uptime() * 1000;
}

/** Resolves where an immediate would run: after ticks, timers and I/O have had their turn. */
export function nextTurn(): Promise<void> {
  return scheduler.yield();
}

/** Does not keep the process alive. */
export function delay(ms: number): Promise<void> {
  return wait.call(scheduler, ms, { ref: false });
}

/** A handle that keeps the process alive between `ref` and `unref`. */
export function createKeepAlive(): { ref(): void; unref(): void; close(): void } {
  return new MessageChannel().port1;
}
