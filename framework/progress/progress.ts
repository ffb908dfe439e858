import { param } from '../../config';
import { checkOptions, checkTimeout, MAX_TIMER_MS } from '../arguments';
import { defineService, type Token } from '../contracts/component';
import type {
  AsyncWaitOptions,
  Operation,
  OperationListener,
  PendingOperation,
  WaitOptions,
} from '../contracts/progress';
import type { Counter } from '../counters';
import { published } from '../diagnostics';
import { withPresentStack, type RankwireError } from '../errors';
import { loosen } from '../shapes';
import { armCancellation, checkLiveSignal } from './cancellation';
import { ProgressEngine } from './engine';
import { clock, createKeepAlive, delay, nextTurn, RESOLVED } from './event-loop';
import { WaitPolicy } from './policy';
import { Request } from './request';

/** Calls that settle at once may keep the event loop from turning for this long. */
const WORK_SLICE_MS = 1;
/** Polling that finds nothing may do so for this long. */
const POLLING_SLICE_MS = 0.05;
const MOST_CALLS_PER_CLOCK = 32;
/** Microtasks for the program to act on a settled promise, before polling resumes for the others. */
const STEPS_AFTER_SETTLING = 6;
/** No descriptor need announce that a transport has flushed, so it is asked this often. */
const FLUSH_CHECK_MS = 10;

/** One executor for all promises spares each a closure. */
let lastResolve: ((outcome: never) => void) | null = null;
const captureResolve = (resolve: typeof lastResolve) => {
  lastResolve = resolve;
};

/**
 * V8 adds to a stack the async functions that await the promise being settled, so the error is made in a reaction. The
 * empty step before it gives the call's own promise the time to follow this one.
 */
function rejectionWith(error: RankwireError): Promise<never> {
  return RESOLVED.then().then(() => {
    throw published(withPresentStack(error));
  });
}

/**
 * Waits for promises. It polls from microtasks for a slice of time, lets the event loop turn, and goes on while the
 * policy allows. Then it leaves the descriptors armed on the event loop.
 */
export class Progress extends ProgressEngine implements OperationListener {
  /** Set while the promise form of `send` posts its message. */
  mayBatch = false;
  /** The head of a ring of the requests that have promises. */
  private readonly pending = new Request({ cancel() {}, describe: () => '' }, 0, 0, null, null, 0);
  private readonly keepAlive = createKeepAlive();
  private alarmAt = Infinity;
  private closed = false;

  /** The turn of the event loop that ends this slice. Null while asleep. */
  private turn: Promise<void> | null = null;
  private sliceStart = clock();
  private lastClock = clock();
  private callsPerClock = 1;
  private callsUntilClock = 1;
  private isSliceSpent = false;
  private callsWhileAsleep = 0;
  private isStepQueued = false;
  private quietSteps = 0;
  /** Turns in a row that found something. */
  private busyTurns = 0;

  constructor(policy: WaitPolicy, sleeps: Counter) {
    super(policy, sleeps);
    loosen(this);
    loosen(this.pending, ...(Object.keys(this.pending) as (keyof Request)[]));
  }

  attend(): void {
    if (this.turn === null) this.beginSlice();
  }

  /** Says that the call under way may copy for long, so that the clock is read after it. */
  expectSlowCall(): void {
    this.callsUntilClock = 1;
  }

  callSync<T>(options: WaitOptions | undefined, start: () => Operation<T>): T {
    const timeout = checkTimeout(checkOptions(options).timeout);
    return this.waitSync(start(), timeout);
  }

  call<T>(options: AsyncWaitOptions | undefined, start: () => Operation<T>): Promise<T> {
    this.mayBlock = false;
    try {
      const { timeout, signal } = checkOptions(options);
      checkTimeout(timeout);
      checkLiveSignal(signal);
      return this.promise(start(), timeout, signal);
    } catch (error) {
      return this.failed(error);
    }
  }

  promise<T>(operation: Operation<T>, timeout?: number, signal?: AbortSignal): Promise<T> {
    'no inline';
    const request = operation instanceof Request ? (operation as Request<T>) : Request.following(operation);
    if (request.settled) return request.error === null ? this.ready(request.result) : this.failed(request.error);
    const { pending } = this;
    const promise = new Promise<T>(captureResolve);
    this.attend();
    this.policy.beginWait();
    request.resolve = lastResolve as Request['resolve'];
    lastResolve = null;
    request.listener = this;
    request.since = this.lastClock | 0;
    request.older = pending.older;
    request.newer = pending;
    pending.older.newer = request;
    pending.older = request;
    this.pendingCount++;
    this.quietSteps = 0;
    if (timeout !== undefined || signal !== undefined) this.arm(request, timeout ?? Infinity, signal);
    this.queueStep();
    return promise;
  }

  onSettled(operation: Operation<unknown>): void {
    'no inline';
    const request = operation as Request;
    const { older, newer, error } = request;
    older.newer = newer;
    newer.older = older;
    this.pendingCount--;
    this.quietSteps = STEPS_AFTER_SETTLING;
    // A runtime that fell asleep on this request would otherwise keep the process alive for ever.
    this.attend();
    request.disarm?.();
    request.resolve!(error === null ? request.result : rejectionWith(error));
  }

  /** The promise for work that finished at once. A loop that awaits only such promises must not starve the timers. */
  ready<T>(value: T): Promise<T> {
    // One call, such as a server's only send, is no loop, and leaves the runtime asleep.
    if (this.turn === null && this.callsWhileAsleep++ > 0) this.beginSlice();
    if (this.turn !== null && --this.callsUntilClock <= 0) this.readClock();
    if (this.isSliceSpent) return this.afterTurn(value);
    return value === undefined ? (RESOLVED as Promise<T>) : Promise.resolve(value);
  }

  failed(error: unknown): Promise<never> {
    const failure = published(withPresentStack(error));
    return this.ready(undefined).then(() => Promise.reject(failure));
  }

  /** The promise calls that have not settled, oldest first. */
  pendingOperations(): PendingOperation[] {
    const now = clock();
    return this.pendingRequests().map((request) => ({
      operation: request.describe(),
      ageMs: (now - request.since) % 2 ** 32,
    }));
  }

  /** For what is still pending when no transport is left to finish it. */
  failPending(error: RankwireError): void {
    for (const request of this.pendingRequests()) request.fail(error);
  }

  close(): void {
    this.closed = true;
    this.keepAlive.close();
  }

  /** Runs at each turn of the event loop while awake, and when a descriptor or the alarm ends a sleep. */
  protected takeTurn(): void {
    'no inline';
    if (this.closed) return;
    this.callsWhileAsleep = 0;
    const wasAwaited = this.pendingCount > 0;
    const hasEvents = (wasAwaited && this.advanceOldest(0)) || this.poll();
    this.busyTurns = hasEvents ? this.busyTurns + 1 : 0;
    if (hasEvents) {
      this.attend();
      // With nobody waiting, what comes is for a window or is unexpected, so there is no reason to pause after each.
      if (!wasAwaited) this.drain();
    } else if (this.turn === null) {
      if (!this.policy.mayPoll(clock(), false) && this.fallAsleep()) return;
      this.beginSlice();
    }
    this.queueStep();
  }

  private queueStep(): void {
    // Taking a backlog of messages is no polling, and need not be earned.
    if (this.isStepQueued || this.pendingCount === 0 || !(this.policy.isEarned || this.busyTurns > 1)) return;
    this.isStepQueued = true;
    void RESOLVED.then(this.step);
  }

  /** One burst of polling, from a microtask, so that the program's own microtasks run in between. */
  private readonly step = (): void => {
    const { pending, policy } = this;
    this.isStepQueued = false;
    if (this.pendingCount === 0 || this.isSliceSpent) return;
    const isQuiet = this.quietSteps-- > 0;
    const { newer: oldest, older: newest } = pending;
    // Looking at one peer alone would keep a message from any other waiting.
    const isShort = oldest.owner === newest.owner && oldest.source === newest.source && this.hasShortWay(oldest);
    if (!this.advanceOldest(isShort && !isQuiet ? policy.spins : 0)) {
      if (this.poll(isShort || isQuiet ? 1 : policy.burst)) this.catchUp();
      else if (!isQuiet && !policy.mayPoll(this.readClock(), false)) return;
      else if (this.lastClock - this.sliceStart > POLLING_SLICE_MS) return;
    }
    this.queueStep();
  };

  private hasShortWay(request: Request): boolean {
    return !this.hasBacklog && request.element !== null && request.owner.hasShortWay!(request);
  }

  /** Settles requests by the short way, oldest first. Returns whether it settled any. */
  private advanceOldest(spins: number): boolean {
    'no inline';
    let hasSettled = false;
    const { pending } = this;
    while (pending.newer.element !== null && pending.newer.owner.advance!(spins)) {
      hasSettled = true;
      this.policy.onEvent(false);
      this.onAnswer();
      if (--this.callsUntilClock <= 0) this.readClock();
      if (this.isSliceSpent) break;
    }
    return hasSettled;
  }

  /** Follows a poll that found something, and takes what else has come while a promise may want it. */
  private catchUp(): void {
    'no inline';
    this.attend();
    let before = this.quietSteps === STEPS_AFTER_SETTLING ? -1 : this.pendingCount;
    do {
      // An event that settles nothing is a piece of a long transfer, and takes long.
      if (--this.callsUntilClock <= 0 || before === this.pendingCount) this.readClock();
      before = this.pendingCount;
    } while (before > 0 && !this.isSliceSpent && this.poll());
  }

  private beginSlice(): void {
    'no inline';
    this.turn = nextTurn().then(this.onTurn);
    this.isSliceSpent = false;
    this.sliceStart = this.lastClock = clock();
    this.callsUntilClock = this.callsPerClock = 1;
  }

  /** While calls are quick, the clock is read only every few of them. */
  private readClock(): number {
    'no inline';
    const now = clock();
    const areQuick = now - this.lastClock < WORK_SLICE_MS / 10;
    this.callsUntilClock = this.callsPerClock = areQuick ? Math.min(2 * this.callsPerClock, MOST_CALLS_PER_CLOCK) : 1;
    this.isSliceSpent = now - this.sliceStart > WORK_SLICE_MS;
    this.lastClock = now;
    return now;
  }

  private afterTurn<T>(value: T): Promise<T> {
    return value === undefined ? (this.turn as Promise<T>) : this.turn!.then(() => value);
  }

  private readonly onTurn = (): void => {
    this.turn = null;
    this.isSliceSpent = false;
    this.takeTurn();
  };

  /** False if there is work after all. */
  private fallAsleep(): boolean {
    'no inline';
    const now = clock();
    let sleepMs = this.prepareToSleep(now);
    if (sleepMs === 0) return false;
    // Asking may cost a transport a round trip, so it waits until nothing else keeps the process alive.
    const isFlushing = this.pendingCount === 0 && this.backlog.hasUnflushed();
    if (isFlushing) sleepMs = Math.min(sleepMs, FLUSH_CHECK_MS);
    if (isFlushing || this.pendingCount > 0) this.keepAlive.ref();
    else this.keepAlive.unref();
    if (sleepMs <= MAX_TIMER_MS && now + sleepMs < this.alarmAt) this.setAlarm(now + sleepMs, sleepMs);
    return true;
  }

  /** An alarm is never cancelled, since one too many costs only a poll. */
  private setAlarm(at: number, ms: number): void {
    this.alarmAt = at;
    void delay(ms).then(() => {
      if (this.alarmAt === at) this.alarmAt = Infinity;
      this.takeTurn();
    });
  }

  private arm(request: Request, timeout: number, signal: AbortSignal | undefined): void {
    request.disarm = armCancellation(request, timeout, signal, (reason) => this.cancel(request, reason));
  }

  /** Oldest first. */
  pendingRequests(): Request[] {
    const requests = [];
    for (let request = this.pending.newer; request !== this.pending; request = request.newer) requests.push(request);
    return requests;
  }
}

export const PROGRESS: Token<Progress> = 'progress';

export const progressService = defineService({
  token: PROGRESS,
  params: {
    spinTime: param.duration({
      default: '200us',
      level: 'tuner',
      help: 'The longest that a wait polls before it sleeps. It polls only while polling has lately been answered, and promise calls outside a job for a quarter of this. Waking takes tens of microseconds; polling takes a core.',
    }),
  },
  create: ({ params, counters }) => new Progress(new WaitPolicy(params.spinTime), counters.counter('sleeps')),
});
