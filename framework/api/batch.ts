import { checkOptions, checkTimeout } from '../arguments';
import { Spin, type Status } from '../contracts/messaging';
import type { AsyncWaitOptions, Operation, Wait, WaitOptions } from '../contracts/progress';
import { RankwireError, withPresentStack } from '../errors';
import { aborted } from '../progress/cancellation';
import { Latch } from '../progress/latch';
import { BaseOperation } from '../progress/operation';
import type { Progress } from '../progress/progress';
import { WAIT_OPTIONS } from './message-arguments';
import { showOnly } from './show-only';
import type { TransferSet } from './transfer-set';

/** An entry of a batch that has finished. */
export interface Completion {
  /** Its place in the list that the batch was made from. */
  readonly index: number;
  readonly status: Status;
}

/** What a batch needs of its communicator. */
export interface BatchOwner {
  checkOpen(): void;
  /** Throws if a Sync call could not wait for the batch's ranks. */
  checkBlockable(): void;
}

/** Sends and receives that are checked once, and then started together any number of times. */
export class Batch {
  /** How many entries it has. */
  readonly length: number;
  /** How many finished entries `waitAny` has given since `start`. */
  private reported = 0;
  private readonly waitsForAll: WaitForAll[] = [];
  private readonly waitsForAny: Latch<Completion | null>[] = [];

  constructor(
    private readonly owner: BatchOwner,
    private readonly progress: Progress,
    private readonly transfers: TransferSet,
  ) {
    this.length = transfers.order.length;
    transfers.onFinished = () => this.answerWaits();
  }

  /** Starts every entry, and never waits. Entries for one rank match in the order listed. */
  start(): this {
    const { transfers } = this;
    this.owner.checkOpen();
    if (transfers.finished >= 0 && transfers.finished < this.length)
      throw misuse('is still under way; wait for it first');
    this.reported = 0;
    transfers.start();
    this.progress.attend();
    return this;
  }

  /** Makes progress without waiting, and says whether every entry has finished. If so, it throws what `wait` would. */
  test(): boolean {
    const { transfers } = this;
    this.checkStarted();
    transfers.collect(Spin.None);
    if (transfers.finished < this.length) this.progress.pollThoroughly();
    if (transfers.finished < this.length) return false;
    if (transfers.firstError !== null) throw withPresentStack(transfers.firstError);
    return true;
  }

  /**
   * Gives each entry's status, or the first failure, once all have finished. A timeout or a signal cancels what is
   * unfinished, so the buffers are the program's again whichever way it ends.
   */
  wait(options?: AsyncWaitOptions): Promise<Status[]> {
    const { progress, transfers } = this;
    WAIT_OPTIONS.sample(options);
    if (options?.signal?.aborted === true) {
      this.cancelWith(aborted('a batch', options.signal));
      return this.wait();
    }
    transfers.collect(Spin.Brief);
    if (options !== undefined || transfers.finished < this.length || transfers.firstError !== null)
      return progress.call(options, () => this.waitForAll());
    progress.onAnswer();
    return progress.ready(transfers.statuses.slice());
  }

  waitSync(options?: WaitOptions): Status[] {
    const { progress, transfers } = this;
    const timeout = options === undefined ? Infinity : checkWaitOptions(options);
    this.owner.checkBlockable();
    transfers.collect(timeout === Infinity ? Spin.Full : Spin.Brief);
    if (transfers.finished < this.length || transfers.firstError !== null)
      return progress.waitSync(this.waitForAll(), timeout);
    progress.onAnswer();
    return transfers.statuses.slice();
  }

  /**
   * Gives the next entry to finish, each once, and then null. An entry that failed gives its error, with an `index`. A
   * timeout or a signal ends only the wait, and the batch goes on.
   */
  waitAny(options?: AsyncWaitOptions): Promise<Completion | null> {
    WAIT_OPTIONS.sample(options);
    return this.progress.call(options, () => this.waitForAny());
  }

  waitAnySync(options?: WaitOptions): Completion | null {
    const timeout = checkWaitOptions(options);
    this.owner.checkBlockable();
    return this.progress.waitSync(this.waitForAny(), timeout);
  }

  /** Takes back the entries that nothing has matched yet, which fail with `ABORTED`. Wait for the batch afterwards. */
  cancel(): void {
    this.cancelWith(new RankwireError('ABORTED', 'the batch was cancelled'));
  }

  private waitForAll(): Operation<Status[]> {
    this.checkStarted();
    const wait = new WaitForAll(this.describe, this.waits, this.cancelWith);
    this.waitsForAll.push(wait);
    this.answerWaits();
    return wait;
  }

  private waitForAny(): Operation<Completion | null> {
    const { waitsForAny } = this;
    this.checkStarted();
    this.transfers.collect(Spin.None);
    const giveUp = () => waitsForAny.splice(waitsForAny.indexOf(wait), 1);
    const wait: Latch<Completion | null> = Object.assign(new Latch<Completion | null>('waitAny of a batch', giveUp), {
      waits: this.waits,
    });
    waitsForAny.push(wait);
    this.answerWaits();
    return wait;
  }

  private answerWaits(): void {
    'no inline';
    const { waitsForAll, waitsForAny, transfers } = this;
    const { statuses, firstError, finished } = transfers;
    while (waitsForAny.length > 0 && this.reported < finished) {
      const index = transfers.order[this.reported++];
      const error = transfers.errorAt(index);
      if (error === null) waitsForAny.shift()!.succeed({ index, status: statuses[index] });
      else waitsForAny.shift()!.fail(Object.assign(withPresentStack(error), { index }));
    }
    if (finished < this.length) return;
    while (waitsForAny.length > 0) waitsForAny.shift()!.succeed(null);
    while (waitsForAll.length > 0) {
      if (firstError === null) waitsForAll.pop()!.succeed(statuses.slice());
      else waitsForAll.pop()!.fail(firstError);
    }
  }

  private readonly cancelWith = (reason: RankwireError): void => {
    this.transfers.collect(Spin.None);
    for (const operation of this.transfers.unfinished()) operation.cancel(reason);
    this.progress.attend();
  };

  private readonly describe = (): string => {
    const [first, ...others] = this.transfers.unfinished();
    return `a batch's ${first?.describe() ?? 'wait'}${others.length > 0 ? ` (and ${others.length} more)` : ''}`;
  };

  private readonly waits = (): Wait[] => this.transfers.unfinished().flatMap((operation) => operation.waits?.() ?? []);

  private checkStarted(): void {
    if (this.transfers.finished < 0) throw misuse('has not been started');
  }
}

showOnly(Batch, 'Batch', ['length']);

/** Cancelling it cancels the entries, and it still lasts until they have finished. */
class WaitForAll extends BaseOperation<Status[]> {
  constructor(
    readonly describe: () => string,
    readonly waits: () => Wait[],
    readonly cancel: (reason: RankwireError) => void,
  ) {
    super();
  }
}

function checkWaitOptions(options: WaitOptions | undefined): number {
  WAIT_OPTIONS.sample(options);
  return checkTimeout(checkOptions(options).timeout);
}

function misuse(problem: string): RankwireError {
  return new RankwireError('INVALID_ARGUMENT', `the batch ${problem}`);
}
