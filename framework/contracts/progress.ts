import type { RankwireError } from '../errors';

/** Work under way. The promise and Sync forms of a call differ only in how they wait for it. */
export interface Operation<T = void> {
  readonly settled: boolean;
  readonly error: RankwireError | null;
  readonly result: T;
  /** Not called for an operation that had settled before it was set. */
  listener: OperationListener | null;
  /** Fails with `reason`, now or soon, if nothing would be lost by that. Otherwise the operation runs to its end. */
  cancel(reason: RankwireError): void;
  /** For errors and diagnostics, such as "recv from rank 1, tag 7". */
  describe(): string;
  /** For the report of a hang. Without it, or if it gives nothing, the report shows `describe()`. */
  waits?(): Wait[];
}

/** One thing that an operation is still waiting for. */
export interface Wait {
  readonly call: string;
  /** A `Group`. */
  readonly group: {
    readonly name: string;
    readonly size: number;
    readonly namespace: object;
    rankInNamespace(rank: number): number;
  };
  /** A rank of the group, `ANY_SOURCE`, or `all` for a collective. */
  readonly peer: number | 'all';
  readonly tag?: number;
}

export interface OperationListener {
  /** Runs inside progress, so it must not wait. */
  onSettled(operation: Operation<unknown>): void;
}

/** The steps of an operation that is written as a generator. */
export type Steps<T> = Generator<Operation<unknown>, T, unknown>;

/** Something that the runtime polls while it waits. The runtime spins briefly, then sleeps on the descriptors. */
export interface ProgressSource {
  /** Handles what is ready, without blocking and in bounded time. Returns how many events that was. */
  progress(): number;
  /** Descriptors that become readable when there is work. The set is fixed: put changing ones behind an epoll. */
  readonly descriptors?: readonly number[];
  /** Called when one of the descriptors is readable, before the next `progress`. */
  onReadable?(): void;
  /**
   * Arms the descriptors, and returns how many milliseconds the runtime may sleep: 0 if work is waiting, Infinity if a
   * descriptor will end the sleep. Without it, the runtime polls at growing intervals.
   */
  prepareToSleep?(): number;
}

export interface PendingOperation {
  readonly operation: string;
  readonly ageMs: number;
}

export interface WaitOptions {
  /** Milliseconds. */
  readonly timeout?: number;
}

export interface AsyncWaitOptions extends WaitOptions {
  readonly signal?: AbortSignal;
}
