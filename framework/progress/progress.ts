import { performance } from 'node:perf_hooks';
import { param } from '../../config';
import { checkOptions, checkTimeout, MAX_TIMER_MS } from '../arguments';
import { defineService, type Token } from '../contracts/component';
import type { AsyncWaitOptions, ProgressSource, WaitOptions } from '../contracts/progress';
import type { Counter } from '../counters';
import type { RankwireError } from '../errors';
import { LinkedList } from '../linked-list';
import { Blocking } from './blocking';
import type { Operation } from './operation';
import { Patience } from './patience';
import { RESOLVED, Slice } from './slice';
import { Sources } from './sources';
import { checkLiveSignal, Waiter, type PendingOperation } from './waiter';

/** Polls between two looks at the clock. */
const POLLS_PER_BURST = 64;
const MOST_EMPTY_LOOKS = 32;
/** No descriptor need announce that a transport has flushed, so it is asked this often. */
const FLUSH_CHECK_MS = 10;

/** What a caller polls for without making an operation of it. */
interface Wish {
  readonly isWaiting: boolean;
}

/**
 * Drives the transports. A Sync call polls in a loop. For promises it polls from microtasks, a slice at a time.
 * After either, it takes turns on the event loop until all is quiet, and then leaves the descriptors armed there.
 */
export class Progress {
  /** Says whether something sent is still on its way out, which keeps the process alive. */
  hasUnflushed: () => boolean = () => false;
  /** Set while the promise form of `send` posts its message. */
  mayBatch = false;
  readonly blocking: Blocking;
  private readonly sources = new Sources(() => this.takeTurn());
  private readonly slice = new Slice();
  private readonly pending = new LinkedList<Waiter>();
  private readonly keepAlive = setInterval(() => {}, MAX_TIMER_MS).unref();
  private alarm: NodeJS.Timeout | undefined;
  private turnScheduled = false;
  private spinScheduled = false;
  /** Short while the program has work of its own queued, which a standing receive must not hold up. */
  private burst = POLLS_PER_BURST;
  private emptyLooks = 0;
  private closed = false;

  constructor(
    readonly patience: Patience,
    private readonly sleeps: Counter,
  ) {
    this.blocking = new Blocking(this.sources, patience, sleeps);
  }

  add(source: ProgressSource): void {
    this.sources.add(source);
    this.attend();
  }

  /** `source` sees at once what the others' progress has left to do, and is asked last whether to sleep. */
  setLast(source: ProgressSource): void {
    this.sources.last = source;
  }

  remove(source: ProgressSource): void {
    this.sources.remove(source);
  }

  /** One round of progress, for a call that does not wait. */
  poll(): void {
    this.sources.poll();
    this.attend();
  }

  pollThoroughly(): void {
    this.sources.pollThoroughly();
    this.attend();
  }

  /** Makes sure that the event loop comes back here. Call it after touching a transport outside any wait. */
  attend(): void {
    if (!this.turnScheduled) this.scheduleTurn();
  }

  /** Says that the call under way may copy for long, so that the clock is read after it. */
  expectSlowCall(): void {
    this.slice.distrust();
  }

  waitSync<T>(operation: Operation<T>, timeout: number): T {
    if (!operation.settled) {
      for (let i = 0; i < POLLS_PER_BURST && !operation.settled; i++) this.sources.poll();
      if (!operation.settled) this.blocking.until(operation, timeout);
    }
    this.attend();
    if (operation.error !== null) throw operation.error;
    return operation.result;
  }

  promise<T>(operation: Operation<T>, timeout: number, signal: AbortSignal | undefined): Promise<T> {
    if (operation.settled)
      return operation.error === null ? this.ready(operation.result) : this.failed(operation.error);
    this.attend();
    this.patience.reset();
    this.burst = POLLS_PER_BURST;
    this.spinSoon();
    return new Promise<T>((resolve, reject) => {
      const waiter = new Waiter(operation, this.slice.now | 0, this.pending, this, resolve, reject);
      if (timeout !== Infinity || signal !== undefined) waiter.arm(timeout, signal, this.canceller(operation));
    });
  }

  /** Handles what has arrived, as far as `wish` needs. A program that posts receives well ahead stops paying for this. */
  catchUp(wish: Wish): void {
    if (this.emptyLooks >= MOST_EMPTY_LOOKS) return;
    const waiting = this.pending.length;
    this.emptyLooks = this.sources.poll() > 0 ? 0 : this.emptyLooks + 1;
    if (this.emptyLooks > 0 || !wish.isWaiting) return;
    this.pollWhileSettling(waiting);
    if (this.pending.length === 0) this.sources.poll();
  }

  spinBriefly(wish: Wish): void {
    for (let polls = 0; polls < POLLS_PER_BURST && wish.isWaiting; polls++) this.sources.poll();
    this.attend();
  }

  /** The promise for work that finished at once. */
  ready<T>(value: T): Promise<T> {
    return this.readyWith(value === undefined ? (RESOLVED as Promise<T>) : Promise.resolve(value));
  }

  /** A loop that awaits only settled promises must not starve the timers. */
  readyWith<T>(settled: Promise<T>): Promise<T> {
    this.burst = 1;
    this.attend();
    return this.slice.isSpent() ? this.slice.afterTurn(settled) : settled;
  }

  failed(error: unknown): Promise<never> {
    return this.ready(undefined).then(() => Promise.reject(error));
  }

  call<T>(options: AsyncWaitOptions | undefined, start: () => Operation<T>): Promise<T> {
    try {
      const { timeout, signal } = checkOptions(options);
      const [timeoutMs, liveSignal] = [checkTimeout(timeout), checkLiveSignal(signal)];
      return this.promise(start(), timeoutMs, liveSignal);
    } catch (error) {
      return this.failed(error);
    }
  }

  callSync<T>(options: WaitOptions | undefined, start: () => Operation<T>): T {
    const timeout = checkTimeout(checkOptions(options).timeout);
    return this.waitSync(start(), timeout);
  }

  pendingOperations(): PendingOperation[] {
    const now = performance.now();
    return this.pending
      .toArray()
      .map(({ operation, since }) => ({ operation: operation.describe(), ageMs: (now - since) % 2 ** 32 }));
  }

  /** For what is still pending when no transport is left to finish it. */
  failPending(error: RankwireError): void {
    for (const { operation } of this.pending.toArray()) operation.fail(error);
  }

  close(): void {
    this.closed = true;
    clearInterval(this.keepAlive);
    clearTimeout(this.alarm);
  }

  private scheduleTurn(): void {
    this.turnScheduled = true;
    this.slice.begin();
    setImmediate(this.onImmediate);
  }

  /** Follows a poll that had events, and began with `waiting` promises. A burst of messages then costs one microtask. */
  private pollWhileSettling(waiting: number): void {
    const { pending, slice } = this;
    // Events that settle nothing are pieces of a long transfer, and take long.
    if (pending.length === waiting) slice.distrust();
    while (pending.length > 0 && pending.length < waiting && !slice.isSpent()) {
      waiting = pending.length;
      this.sources.poll();
    }
  }

  private canceller(operation: Operation<unknown>): (reason: RankwireError) => void {
    return (reason) => {
      this.pollThoroughly();
      if (!operation.settled) operation.cancel(reason);
    };
  }

  private spinSoon(): void {
    if (this.spinScheduled) return;
    this.spinScheduled = true;
    void RESOLVED.then(this.spin);
  }

  /** One burst, so that the program's other microtasks run in between. A turn is always scheduled meanwhile. */
  private readonly spin = (): void => {
    this.spinScheduled = false;
    this.emptyLooks = 0;
    if (this.slice.isSpent()) return;
    const waiting = this.pending.length;
    let events = 0;
    for (let i = 0; i < this.burst && events === 0 && waiting > 0; i++) events = this.sources.poll();
    const wasShort = this.burst < POLLS_PER_BURST;
    const hasSettled = this.pending.length < waiting;
    this.burst = hasSettled ? 1 : Math.min(2 * this.burst, POLLS_PER_BURST);
    if (events > 0) this.pollWhileSettling(waiting);
    if (this.pending.length === 0) return;
    if (events > 0) this.patience.reset();
    if (events > 0 || wasShort || this.patience.shouldSpin(performance.now())) this.spinSoon();
  };

  private readonly onImmediate = (): void => {
    this.turnScheduled = false;
    this.takeTurn();
  };

  private takeTurn(): void {
    if (this.closed) return;
    if (this.sources.drain()) this.patience.reset();
    else if (!this.turnScheduled && this.fallAsleep()) return;
    this.attend();
    if (this.pending.length > 0) this.spinSoon();
  }

  private fallAsleep(): boolean {
    const now = performance.now();
    if (this.patience.shouldSpin(now)) return false;
    let sleepMs = this.sources.prepareToSleep(this.patience.idleFor(now));
    if (sleepMs === 0) return false;
    // Asking may cost a transport a round trip, so it waits until nothing else keeps the process alive.
    const unflushed = this.pending.length === 0 && this.hasUnflushed();
    if (unflushed) sleepMs = Math.min(sleepMs, FLUSH_CHECK_MS);
    if (unflushed || this.pending.length > 0) this.keepAlive.ref();
    else this.keepAlive.unref();
    clearTimeout(this.alarm);
    this.alarm = sleepMs > MAX_TIMER_MS ? undefined : setTimeout(() => this.takeTurn(), sleepMs).unref();
    this.sleeps.value++;
    return true;
  }
}

export const PROGRESS: Token<Progress> = 'progress';

export const progressService = defineService({
  token: PROGRESS,
  params: {
    spinTime: param.duration({
      default: '200us',
      level: 'tuner',
      help: 'How long a wait polls before it sleeps; five times that while sleeps are short. A one-host job with more ranks than cores does not poll. Waking takes tens of microseconds; polling takes a core.',
    }),
  },
  create: ({ params, counters }) => new Progress(new Patience(params.spinTime), counters.counter('sleeps')),
});
