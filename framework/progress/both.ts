import type { Operation, OperationListener, Wait } from '../contracts/progress';
import type { RankwireError } from '../errors';
import { BaseOperation } from './operation';

/** Two operations that run side by side. Once both have settled, it gives the first failure, or the second's result. */
export class Both<T> extends BaseOperation<T> implements OperationListener {
  constructor(
    private readonly first: Operation<unknown>,
    private readonly second: Operation<T>,
  ) {
    super();
    first.listener = second.listener = this;
    this.onSettled();
  }

  onSettled(): void {
    const { first, second } = this;
    if (!first.settled || !second.settled) return;
    const error = first.error ?? second.error;
    if (error === null) this.succeed(second.result);
    else this.fail(error);
  }

  cancel(reason: RankwireError): void {
    for (const operation of this.unsettled()) operation.cancel(reason);
  }

  describe(): string {
    return this.unsettled()
      .map((operation) => operation.describe())
      .join(' and ');
  }

  waits(): Wait[] {
    return this.unsettled().flatMap((operation) => operation.waits?.() ?? []);
  }

  private unsettled(): Operation<unknown>[] {
    return [this.first, this.second].filter(({ settled }) => !settled);
  }
}
