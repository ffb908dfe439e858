import type { Operation, OperationListener, Steps, Wait } from '../contracts/progress';
import { asRankwireError, type RankwireError } from '../errors';
import { BaseOperation } from './operation';

/** Inside steps, `yield* waitFor(operation)` gives its result or throws its error. */
export function* waitFor<T>(operation: Operation<T>): Steps<T> {
  return (yield operation) as T;
}

/** An operation of several steps, written once for promise and Sync callers. Too slow for a hot path. */
export class Procedure<T> extends BaseOperation<T> implements OperationListener {
  private current: Operation<unknown> | null = null;
  private cancelled: RankwireError | null = null;

  constructor(
    private readonly name: string,
    private readonly steps: Steps<T>,
  ) {
    super();
    this.onSettled(null);
  }

  onSettled(previous: Operation<unknown> | null): void {
    try {
      for (;;) {
        const step = previous?.error ? this.steps.throw(previous.error) : this.steps.next(previous?.result);
        if (step.done) return this.succeed(step.value);
        this.current = previous = step.value;
        if (this.cancelled && !previous.settled) previous.cancel(this.cancelled);
        if (!previous.settled) {
          previous.listener = this;
          return;
        }
      }
    } catch (thrown) {
      this.fail(asRankwireError(thrown, 'COMPONENT_FAILED', this.name));
    }
  }

  cancel(reason: RankwireError): void {
    this.cancelled = reason;
    this.current?.cancel(reason);
  }

  describe(): string {
    return this.name;
  }

  waits(): Wait[] {
    return (this.current?.waits?.() ?? []).map((wait) => ({ ...wait, call: this.name }));
  }
}
