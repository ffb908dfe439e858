import type { RankwireError } from '../errors';

export interface OperationListener {
  /** Runs inside progress, so it must not wait. */
  onSettled(operation: Operation<unknown>): void;
}

/** Work under way. The promise and Sync forms of a call differ only in how they wait for it. */
export abstract class Operation<T = void> {
  settled = false;
  error: RankwireError | null = null;
  result = undefined as T;
  /** Not called for an operation that had settled before it was set. */
  listener: OperationListener | null = null;

  /** Fails with `reason`, now or soon, if nothing would be lost by that. Otherwise the operation runs to its end. */
  abstract cancel(reason: RankwireError): void;

  /** For errors and diagnostics, such as "recv from rank 1, tag 7". */
  abstract describe(): string;

  succeed(result: T): void {
    if (this.settled) return;
    this.settled = true;
    this.result = result;
    this.listener?.onSettled(this);
  }

  fail(error: RankwireError): void {
    if (this.settled) return;
    this.settled = true;
    this.error = error;
    this.listener?.onSettled(this);
  }
}
