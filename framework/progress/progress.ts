import { performance } from 'node:perf_hooks';
import { param } from '../../config';
import { checkOptions, checkSignal, checkTimeout, MAX_TIMER_MS } from '../arguments';
import { defineService, type Token } from '../contracts/component';
import type { AsyncWaitOptions, ProgressSource, WaitOptions } from '../contracts/progress';
import type { Counter } from '../counters';
import { RankwireError } from '../errors';
import { LinkedList } from '../linked-list';
import type { Operation } from './operation';
import { Patience } from './patience';
import { Sources } from './sources';
import { aborted, timedOut, Waiter } from './waiter';

/** Polls between two looks at the clock. */
const POLLS_PER_BURST = 64;
/** The event loop gets a turn at least this often. */
const SLICE_MS = 1;
const MOST_CALLS_PER_CLOCK = 32;
const MOST_EMPTY_LOOKS = 32;
const SYNC_SLEEP_MS = 100;
export const RESOLVED = Promise.resolve();

interface Wish {
  readonly isWaiting: boolean;
}

export interface PendingOperation {
  readonly operation: string;
  readonly ageMs: number;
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
  /** Called when a signal interrupts a Sync call, during which the signal's own listeners cannot run. */
  onInterrupted: ((blocked: PendingOperation) => void) | null = null;
  private readonly sources = new Sources(() => this.takeTurn());
  private readonly pending = new LinkedList<Waiter>();
  private readonly keepAlive = setInterval(() => {}, MAX_TIMER_MS).unref();
  private alarm: NodeJS.Timeout | undefined;
  private turnScheduled = false;
  private nextTurn: Promise<void> | null = null;
  private spinScheduled = false;
  /** Short while the program has work of its own queued, which a standing receive must not hold up. */
  private burst = POLLS_PER_BURST;
  private sliceStart = 0;
  private sliceSpent = false;
  private clock = 0;
  private callsPerClock = 1;
  private callsUntilClock = 1;
  private emptyLooks = 0;
  private inProgramCall = false;
  private closed = false;

  constructor(
    readonly patience: Patience,
    private readonly sleeps: Counter,
  ) {}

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

  /** Also looks behind the descriptors, where new connections and hang-ups wait. It costs a system call. */
  pollThoroughly(): void {
    this.sources.sleep(0);
    this.drain();
    this.attend();
  }

  /** Makes sure that the event loop comes back here. Call it after touching a transport outside any wait. */
  attend(): void {
    if (!this.turnScheduled) this.scheduleTurn();
  }

  private scheduleTurn(): void {
    this.turnScheduled = true;
    this.sliceSpent = false;
    this.sliceStart = this.clock = performance.now();
    this.callsUntilClock = this.callsPerClock = 1;
    setImmediate(this.onImmediate);
  }

  /** Runs the program's own function from within progress, where it may start operations but not wait for them. */
  callProgram(action: () => void): void {
    const { inProgramCall } = this;
    this.inProgramCall = true;
    try {
      this.sources.withhold(action);
    } finally {
      this.inProgramCall = inProgramCall;
    }
  }

  checkMayBlock(): void {
    if (this.inProgramCall) throw blockedInProgramCall();
  }

  waitSync<T>(operation: Operation<T>, timeout: number): T {
    if (!operation.settled) {
      for (let i = 0; i < POLLS_PER_BURST && !operation.settled; i++) this.sources.poll();
      if (!operation.settled) this.block(operation, timeout);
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
      const waiter = new Waiter(operation, this.clock | 0, this.pending, this, resolve, reject);
      if (timeout !== Infinity || signal !== undefined) waiter.arm(timeout, signal, this.canceller(operation));
    });
  }

  /** Polls for as long as `wish` waits and things arrive. A program that posts receives well ahead stops paying for it. */
  catchUp(wish: Wish): void {
    if (this.emptyLooks >= MOST_EMPTY_LOOKS) return;
    let polls = 0;
    while (this.sources.poll() > 0 && ++polls < POLLS_PER_BURST && wish.isWaiting);
    this.emptyLooks = polls > 0 ? 0 : this.emptyLooks + 1;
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
    return this.isSliceSpent() ? this.afterTurn(settled) : settled;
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

  private block(operation: Operation<unknown>, timeout: number): void {
    if (this.inProgramCall) operation.cancel(blockedInProgramCall());
    this.checkMayBlock();
    const since = performance.now();
    let deadline = since + timeout;
    this.patience.reset();
    while (!operation.settled) {
      const now = performance.now();
      if (now >= deadline) {
        deadline = Infinity;
        this.pollThoroughly();
        if (!operation.settled) operation.cancel(timedOut(operation, timeout));
      } else if (!this.patience.shouldSpin(now)) {
        const sleepMs = this.sources.prepareToSleep(this.patience.idleFor(now));
        if (sleepMs > 0) this.sleeps.value++;
        if (!this.sources.sleep(Math.min(sleepMs, deadline - now, SYNC_SLEEP_MS))) {
          this.onInterrupted?.({ operation: operation.describe(), ageMs: now - since });
        }
      }
      for (let i = 0; i < POLLS_PER_BURST / 8 && !operation.settled; i++) {
        if (this.sources.poll() > 0) this.patience.reset();
      }
    }
  }

  /** Handles what has arrived, for at most half a slice. False if there was nothing. */
  private drain(): boolean {
    if (this.sources.poll() === 0) return false;
    for (const end = performance.now() + SLICE_MS / 2; this.sources.poll() > 0 && performance.now() < end;);
    return true;
  }

  /** A burst of short messages then costs one microtask, and not one each. */
  private pollWhileSettling(): void {
    const { pending } = this;
    for (let i = 0, before = Infinity; i < POLLS_PER_BURST && pending.length > 0 && pending.length < before; i++) {
      before = pending.length;
      this.sources.poll();
    }
  }

  private canceller(operation: Operation<unknown>): (reason: RankwireError) => void {
    return (reason) => {
      this.pollThoroughly();
      if (!operation.settled) operation.cancel(reason);
    };
  }

  /** Reads the clock only every few calls while calls are quick. */
  private isSliceSpent(): boolean {
    if (--this.callsUntilClock > 0) return this.sliceSpent;
    const now = performance.now();
    const quick = now - this.clock < SLICE_MS / 10;
    this.callsUntilClock = this.callsPerClock = quick ? Math.min(2 * this.callsPerClock, MOST_CALLS_PER_CLOCK) : 1;
    this.clock = now;
    return (this.sliceSpent = now - this.sliceStart > SLICE_MS);
  }

  /** An immediate costs as much as ten messages, so all who wait for a turn share one. */
  private afterTurn<T>(settled: Promise<T>): Promise<T> {
    this.nextTurn ??= new Promise((resolve) => setImmediate(() => resolve(void (this.nextTurn = null))));
    return settled === RESOLVED ? (this.nextTurn as Promise<T>) : this.nextTurn.then(() => settled);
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
    if (this.isSliceSpent()) return;
    const waiting = this.pending.length;
    let events = 0;
    for (let i = 0; i < this.burst && events === 0 && waiting > 0; i++) events = this.sources.poll();
    const wasShort = this.burst < POLLS_PER_BURST;
    const hasSettled = this.pending.length < waiting;
    this.burst = hasSettled ? 1 : Math.min(2 * this.burst, POLLS_PER_BURST);
    if (hasSettled) this.pollWhileSettling();
    // Events that settle nothing are pieces of a long transfer, and take long.
    else if (events > 0) this.callsUntilClock = 1;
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
    if (this.drain()) this.patience.reset();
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
    // No descriptor need announce that a transport has flushed.
    if (unflushed) sleepMs = Math.min(sleepMs, SYNC_SLEEP_MS / 10);
    if (unflushed || this.pending.length > 0) this.keepAlive.ref();
    else this.keepAlive.unref();
    clearTimeout(this.alarm);
    this.alarm = sleepMs > MAX_TIMER_MS ? undefined : setTimeout(() => this.takeTurn(), sleepMs).unref();
    this.sleeps.value++;
    return true;
  }
}

function blockedInProgramCall(): RankwireError {
  return new RankwireError('WOULD_DEADLOCK', 'a Sync call cannot wait inside a reduction function');
}

/** An operation whose signal has already fired must not start. */
export function checkLiveSignal(value: unknown): AbortSignal | undefined {
  const signal = checkSignal(value);
  if (signal?.aborted) throw aborted('the call', signal);
  return signal;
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
