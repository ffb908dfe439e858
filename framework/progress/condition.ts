import type { ProgressSource } from '../contracts/progress';
import type { RankwireError } from '../errors';
import { BaseOperation } from './operation';
import type { Progress } from './progress';

const RECHECK_MS = 2;

/** Waits for a state that no event announces, by looking after each round of progress. */
export class Condition extends BaseOperation implements ProgressSource {
  constructor(
    private readonly name: string,
    private readonly holds: () => boolean,
    private readonly driver: Progress,
  ) {
    super();
    if (holds()) this.succeed();
    else driver.add(this);
  }

  progress(): number {
    if (!this.holds()) return 0;
    this.driver.remove(this);
    this.succeed();
    return 1;
  }

  prepareToSleep(): number {
    return RECHECK_MS;
  }

  cancel(reason: RankwireError): void {
    this.driver.remove(this);
    this.fail(reason);
  }

  describe(): string {
    return this.name;
  }
}
