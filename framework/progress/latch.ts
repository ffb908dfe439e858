import type { RankwireError } from '../errors';
import { BaseOperation } from './operation';

/** An operation that its holder settles, and that can be cancelled at any time. */
export class Latch<T = void> extends BaseOperation<T> {
  constructor(
    private readonly name: string,
    private readonly onCancel?: () => void,
  ) {
    super();
  }

  cancel(reason: RankwireError): void {
    this.onCancel?.();
    this.fail(reason);
  }

  describe(): string {
    return this.name;
  }
}

export function settledWith<T>(result: T): Latch<T> {
  const latch = new Latch<T>('nothing');
  latch.succeed(result);
  return latch;
}
