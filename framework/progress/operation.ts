import type { Operation, OperationListener } from '../contracts/progress';
import type { RankwireError } from '../errors';

export abstract class BaseOperation<T = void> implements Operation<T> {
  settled = false;
  error: RankwireError | null = null;
  result = undefined as T;
  listener: OperationListener | null = null;

  abstract cancel(reason: RankwireError): void;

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
