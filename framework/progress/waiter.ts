import { checkSignal, MAX_TIMER_MS } from '../arguments';
import { RankwireError } from '../errors';
import type { Linked, LinkedList } from '../linked-list';
import type { Operation, OperationListener } from './operation';

export interface PendingOperation {
  readonly operation: string;
  readonly ageMs: number;
}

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

/** Joins an operation to its promise, and stays in `pending` until it settles. */
export class Waiter implements OperationListener, Linked<Waiter> {
  previous: Waiter | null = null;
  next: Waiter | null = null;
  private disarm: (() => void) | null = null;

  constructor(
    readonly operation: Operation<unknown>,
    /** Whole milliseconds, wrapped to 32 bits: a fraction would cost an allocation. */
    readonly since: number,
    private readonly pending: LinkedList<Waiter>,
    private readonly driver: { attend(): void },
    private readonly resolve: (result: never) => void,
    private readonly reject: (error: RankwireError) => void,
  ) {
    operation.listener = this;
    pending.push(this);
  }

  /** `cancel` also has to wake the runtime, since cancelling may have something to send. */
  arm(timeout: number, signal: AbortSignal | undefined, cancel: (reason: RankwireError) => void): void {
    const { operation } = this;
    const timer = timeout > MAX_TIMER_MS ? undefined : setTimeout(() => cancel(timedOut(operation, timeout)), timeout);
    const unwatch = signal && watchSignal(signal, () => cancel(aborted(operation.describe(), signal)));
    this.disarm = () => {
      clearTimeout(timer);
      unwatch?.();
    };
  }

  onSettled({ error, result }: Operation<unknown>): void {
    this.pending.remove(this);
    // A runtime that fell asleep on this operation would otherwise keep the process alive for ever.
    this.driver.attend();
    this.disarm?.();
    if (error === null) this.resolve(result as never);
    else this.reject(error);
  }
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
