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
