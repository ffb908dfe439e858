import { checkSignal, MAX_TIMER_MS } from '../arguments';
import type { Operation } from '../contracts/progress';
import { RankwireError } from '../errors';

export function timedOut(operation: Operation<unknown>, timeout: number): RankwireError {
  return new RankwireError('TIMEOUT', `${operation.describe()} timed out after ${timeout} ms`);
}

export function aborted(what: string, signal: AbortSignal): RankwireError {
  return new RankwireError('ABORTED', `${what} was aborted`, { cause: signal.reason });
}

/** An operation whose signal has already fired must not start. */
export function checkLiveSignal(value: unknown): AbortSignal | undefined {
  const signal = checkSignal(value);
  if (signal?.aborted) throw aborted('the call', signal);
  return signal;
}

/**
 * Calls `cancel` at the timeout or the signal, until the function that it returns is called. The timeout is the
 * program's own, so it follows the program's timers, even fake ones.
 */
export function armCancellation(
  operation: Operation<unknown>,
  timeout: number,
  signal: AbortSignal | undefined,
  cancel: (reason: RankwireError) => void,
): () => void {
  const clear = clearTimeout;
  const timer = timeout > MAX_TIMER_MS ? undefined : setTimeout(() => cancel(timedOut(operation, timeout)), timeout);
  const unwatch = signal && watchSignal(signal, () => cancel(aborted(operation.describe(), signal)));
  return () => {
    if (timer !== undefined) clear(timer);
    unwatch?.();
  };
}

const signalWatchers = new WeakMap<AbortSignal, Set<() => void>>();

/** One listener serves all of a signal's operations: a signal's own list is linear, and warns beyond ten. */
function watchSignal(signal: AbortSignal, onAbort: () => void): () => void {
  const watchers = signalWatchers.get(signal) ?? new Set();
  if (!signalWatchers.has(signal)) {
    signalWatchers.set(signal, watchers);
    signal.addEventListener('abort', () => watchers.forEach((watcher) => watcher()), { once: true });
  }
  watchers.add(onAbort);
  return () => watchers.delete(onAbort);
}
