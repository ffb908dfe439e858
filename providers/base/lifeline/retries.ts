import { READABLE, type Epoll } from '../../../framework/platform/epoll';
import { checked, CLOSE_ON_EXEC, libc, NON_BLOCKING } from '../../../framework/platform/libc';

const RETRY_MS = 50;
const CLOCK_MONOTONIC = 1;

/** Runs actions a little later, from the epoll's dispatch, which works where the event loop does not. */
export class Retries {
  /** How many fill the loss timeout. They are counted, not timed, so that time spent computing uses none up. */
  readonly limit: number;
  private readonly timer = checked(libc.timerfdCreate(CLOCK_MONOTONIC, NON_BLOCKING | CLOSE_ON_EXEC), 'timerfd_create');
  private readonly postponed: (() => void)[] = [];
  private isClosed = false;

  constructor(
    private readonly epoll: Epoll,
    lossTimeout: number,
  ) {
    this.limit = lossTimeout / RETRY_MS;
    epoll.watch(this.timer, READABLE, () => this.runPostponed());
  }

  later(action: () => void): void {
    if (!this.isClosed && this.postponed.push(action) === 1) this.setTimer(RETRY_MS);
  }

  close(): void {
    this.isClosed = true;
    this.epoll.forget(this.timer);
    libc.close(this.timer);
  }

  private runPostponed(): void {
    this.setTimer(0);
    for (const action of this.postponed.splice(0)) if (!this.isClosed) action();
  }

  /** Setting it also clears its readiness; 0 stops it. */
  private setTimer(ms: number): void {
    libc.timerfdSet(this.timer, 0, BigInt64Array.of(0n, 0n, 0n, BigInt(ms * 1e6)), null);
  }
}
