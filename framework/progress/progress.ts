import { param } from '../../config';
import { checkOptions, checkTimeout, MAX_TIMER_MS } from '../arguments';
import { defineService, type Token } from '../contracts/component';
import type { AsyncWaitOptions, PendingOperation, ProgressSource, WaitOptions } from '../contracts/progress';
import type { ShortReceiver } from '../contracts/transport';
import type { Counter } from '../counters';
import { RankwireError } from '../errors';
import { loosen } from '../shapes';
import { armCancellation, checkLiveSignal, timedOut } from './cancellation';
import { Descriptors } from './descriptors';
import { clock, createKeepAlive, delay, nextTurn, RESOLVED } from './event-loop';
import type { Operation, OperationListener } from './operation';
import { WaitPolicy } from './policy';
import { Request } from './request';

/** Calls that settle at once may keep the event loop from turning for this long. */
const WORK_SLICE_MS = 1;
/** Polling that finds nothing may do so for this long. */
const POLLING_SLICE_MS = 0.04;
const MOST_CALLS_PER_CLOCK = 32;
const SHORT_RECEIVES_PER_POLL = 64;
const BURSTS_PER_POLL = 8;
const LONGEST_BLOCK_MS = 100;
/** For a source that cannot end a sleep. */
const LONGEST_BACK_OFF_MS = 20;
/** No descriptor need announce that a transport has flushed, so it is asked this often. */
const FLUSH_CHECK_MS = 10;

const NOBODY = { cancel() {}, describe: () => '' };
const NO_BACKLOG = { progress: () => 0, hasUnflushed: () => false };

/** What is left to send, or to announce, once the transports have been polled. */
export interface Backlog {
  progress(): number;
  /** Whether something sent is still on its way out, which keeps the process alive. */
  hasUnflushed(): boolean;
}

let lastResolve: (outcome: never) => void;
const captureResolve = (resolve: typeof lastResolve) => void (lastResolve = resolve);

/**
 * Drives the transports. `poll` is the one wait loop: a Sync call runs it until its operation settles, and for promises
 * it runs from microtasks and turns of the event loop. When the policy says so, both sleep on the descriptors.
 */
export class Progress implements OperationListener {
  backlog: Backlog = NO_BACKLOG;
  hasBacklog = false;
  /** Set while the promise form of `send` posts its message. */
  mayBatch = false;
  /** True within a function of the program's own that progress has called. It must not wait. */
  inProgramCall = false;
  /** Called when a signal interrupts a Sync call's sleep, since the signal's own listeners cannot run. */
  onInterrupted: ((blocked: PendingOperation) => void) | null = null;

  private sources: ProgressSource[] = [];
  private readonly descriptors = new Descriptors(() => this.takeTurn());
  /** The head of a ring of the requests that have promises. */
  private readonly pending = new Request(NOBODY, 0, 0, null, null, 0);
  private promisesSettled = 0;
  private readonly keepAlive = createKeepAlive();
  private alarmAt = Infinity;
  private closed = false;
  private isWaitUnderWay = false;

  /** The event loop's next turn, from when this one's slice began. Null while asleep. */
  private turn: Promise<void> | null = null;
  private sliceStart = clock();
  private lastClock = clock();
  private callsPerClock = 1;
  private callsUntilClock = 1;
  private isSliceSpent = false;
  private isStepQueued = false;
  /** Few after a promise has settled, so that a standing receive does not hold up what the program does next. */
  private pollsPerStep = 1;

  constructor(
    readonly policy: WaitPolicy,
    private readonly sleeps: Counter,
  ) {
    loosen(this);
    loosen(this.pending, ...(Object.keys(this.pending) as (keyof Request)[]));
  }

  add(source: ProgressSource): void {
    this.sources = [...this.sources, source];
    this.descriptors.add(source);
    this.attend();
  }

  /** Call it before the source closes its descriptors. */
  remove(source: ProgressSource): void {
    this.sources = this.sources.filter((other) => other !== source);
    this.descriptors.remove(source);
  }

  /** Polls every source until something happens, at most `rounds` times. Returns whether anything did. */
  poll(rounds = 1): boolean {
    const { sources, policy } = this;
    for (let round = 0; round < rounds; round++) {
      let events = 0;
      for (let i = 0; i < sources.length; i++) events += sources[i].progress();
      if (this.hasBacklog) events += this.backlog.progress();
      if (events === 0) continue;
      if (policy.idleSince >= 0) policy.endIdle(true);
      else if (round > 0) policy.answers++;
      return true;
    }
    return false;
  }

  /** Also looks behind the descriptors, where new connections and hang-ups wait. It costs a system call. */
  pollThoroughly(): void {
    this.descriptors.block(0);
    for (const end = clock() + WORK_SLICE_MS / 2; this.poll() && clock() < end;);
    this.attend();
  }

  /** Makes sure that the event loop comes back here. Call it after touching a transport outside any wait. */
  attend(): void {
    if (this.turn === null) this.beginSlice();
  }

  /** Polls one peer for as long as the policy allows, and the rest now and then. False leaves the wait to `waitSync`. */
  pollFor(receiver: ShortReceiver): boolean {
    const { policy } = this;
    if (this.hasBacklog || this.pending.newer !== this.pending) return false;
    if (policy.idleSince >= 0) policy.endIdle(false);
    for (let burst = 1; policy.mayPoll(clock(), true); burst++) {
      if (receiver.hasFragment(policy.spins)) {
        policy.endIdle(true);
        return true;
      }
      if (burst % BURSTS_PER_POLL === 0 && this.poll()) return false;
    }
    this.isWaitUnderWay = true;
    return false;
  }

  /** A receive has taken its message by the short way, which looks at no other peer or transport. */
  onShortReceive(): void {
    if (this.turn === null) this.beginSlice();
    if (++this.policy.answers % SHORT_RECEIVES_PER_POLL === 0) this.poll();
  }

  /** Says that the call under way may copy for long, so that the clock is read after it. */
  expectSlowCall(): void {
    this.callsUntilClock = 1;
  }

  waitSync<T>(operation: Operation<T>, timeout: number | undefined): T {
    if (this.policy.idleSince >= 0 && !this.isWaitUnderWay) this.policy.endIdle(false);
    this.isWaitUnderWay = false;
    if (!operation.settled) this.poll(this.policy.burst);
    if (!operation.settled) this.block(operation, timeout ?? Infinity);
    if (this.turn === null) this.beginSlice();
    if (operation.error !== null) throw operation.error;
    return operation.result;
  }

  callSync<T>(options: WaitOptions | undefined, start: () => Operation<T>): T {
    const timeout = checkTimeout(checkOptions(options).timeout);
    return this.waitSync(start(), timeout);
  }

  promise<T>(operation: Operation<T>, timeout?: number, signal?: AbortSignal): Promise<T> {
    return this.promiseOf(Request.following(operation), timeout, signal);
  }

  promiseOf<T>(request: Request<T>, timeout: number | undefined, signal: AbortSignal | undefined): Promise<T> {
    if (request.settled) return request.error === null ? this.ready(request.result) : this.failed(request.error);
    const { pending, policy } = this;
    const promise = new Promise<T>(captureResolve);
    if (this.turn === null) this.beginSlice();
    if (policy.idleSince >= 0) policy.endIdle(false);
    request.resolve = lastResolve as Request['resolve'];
    request.listener = this;
    request.since = this.lastClock | 0;
    request.older = pending.older;
    request.newer = pending;
    pending.older.newer = request;
    pending.older = request;
    if (timeout !== undefined || signal !== undefined) this.arm(request, timeout ?? Infinity, signal);
    this.pollsPerStep = policy.burst;
    if (!this.isStepQueued) this.queueStep();
    return promise;
  }

  onSettled(operation: Operation<unknown>): void {
    const request = operation as Request;
    request.older.newer = request.newer;
    request.newer.older = request.older;
    this.promisesSettled++;
    // A runtime that fell asleep on this request would otherwise keep the process alive for ever.
    if (this.turn === null) this.beginSlice();
    request.disarm?.();
    request.resolve!(request.error === null ? request.result : Promise.reject(request.error));
  }

  call<T>(options: AsyncWaitOptions | undefined, start: () => Operation<T>): Promise<T> {
    try {
      const { timeout, signal } = checkOptions(options);
      checkTimeout(timeout);
      checkLiveSignal(signal);
      return this.promise(start(), timeout, signal);
    } catch (error) {
      return this.failed(error);
    }
  }

  /** The promise for work that finished at once. A loop that awaits only such promises must not starve the timers. */
  ready<T>(value: T): Promise<T> {
    if (this.turn === null) this.beginSlice();
    if (--this.callsUntilClock <= 0) this.readClock();
    if (value === undefined) return (this.isSliceSpent ? this.turn : RESOLVED) as Promise<T>;
    return this.isSliceSpent ? this.turn!.then(() => value) : Promise.resolve(value);
  }

  failed(error: unknown): Promise<never> {
    return this.ready(undefined).then(() => Promise.reject(error));
  }

  /** Runs the program's own function from within progress. A transport is in mid-call, so polls do nothing meanwhile. */
  callProgram(action: () => void): void {
    const { sources, backlog, inProgramCall } = this;
    this.sources = [];
    this.backlog = NO_BACKLOG;
    this.inProgramCall = true;
    try {
      action();
    } finally {
      this.sources = [...sources, ...this.sources];
      this.backlog = backlog;
      this.inProgramCall = inProgramCall;
    }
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

  /** The rest of a Sync call's wait, after its first burst. */
  private block(operation: Operation<unknown>, timeout: number): void {
    if (this.inProgramCall) {
      const error = blockedInProgramCall();
      operation.cancel(error);
      throw error;
    }
    const { policy } = this;
    const since = clock();
    let deadline = since + timeout;
    for (let now = since, isIdle = true; ; now = clock()) {
      if (now >= deadline) {
        deadline = Infinity;
        this.cancel(operation, timedOut(operation, timeout));
      } else if (isIdle && !policy.mayPoll(now, true)) {
        const sleepMs = Math.min(this.prepareToSleep(now), deadline - now, LONGEST_BLOCK_MS);
        if (!this.descriptors.block(sleepMs))
          this.onInterrupted?.({ operation: operation.describe(), ageMs: now - since });
      }
      isIdle = operation.settled || !this.poll(policy.burst);
      if (operation.settled) return;
    }
  }

  private queueStep(): void {
    this.isStepQueued = true;
    void RESOLVED.then(this.step);
  }

  /** Polls for the pending promises from a microtask, so that the program's own microtasks run in between. */
  private readonly step = (): void => {
    const { pending, policy } = this;
    this.isStepQueued = false;
    if (pending.newer === pending || this.isSliceSpent) return;
    if (this.advanceOldest()) this.pollsPerStep = 1;
    else if (this.poll(this.pollsPerStep)) this.catchUp();
    else if (this.pollsPerStep < policy.burst) this.pollsPerStep = Math.min(2 * this.pollsPerStep, policy.burst);
    else if (!policy.mayPoll(this.readClock(), false) || this.lastClock - this.sliceStart > POLLING_SLICE_MS) return;
    else this.pollsPerStep = policy.burst;
    if (pending.newer !== pending) this.queueStep();
  };

  /** Settles requests by the short way, oldest first. It spins for each only once, since it may be a standing one. */
  private advanceOldest(): boolean {
    const { pending, policy } = this;
    const settled = this.promisesSettled;
    for (let oldest = pending.newer; oldest !== pending && !this.isSliceSpent; oldest = pending.newer) {
      const spins = oldest.hasSpun ? 0 : policy.spins;
      oldest.hasSpun = true;
      if (oldest.owner.advance?.(spins) !== true) break;
      if (policy.idleSince >= 0) policy.endIdle(true);
      if (--this.callsUntilClock <= 0) this.readClock();
      this.onShortReceive();
    }
    return this.promisesSettled !== settled;
  }

  /** Follows a poll that found something, and takes what else has come while a promise may want it. */
  private catchUp(): void {
    const { pending } = this;
    this.pollsPerStep = 1;
    for (let settled = -1; ;) {
      // An event that settles nothing is a piece of a long transfer, and takes long.
      if (--this.callsUntilClock <= 0 || settled === this.promisesSettled) this.readClock();
      settled = this.promisesSettled;
      if (pending.newer === pending || this.isSliceSpent || !this.poll()) return;
    }
  }

  private beginSlice(): void {
    this.turn = nextTurn().then(this.onTurn);
    this.isSliceSpent = false;
    this.sliceStart = this.lastClock = clock();
    this.callsUntilClock = this.callsPerClock = 1;
  }

  /** While calls are quick, the clock is read only every few of them. */
  private readClock(): number {
    const now = clock();
    const areQuick = now - this.lastClock < WORK_SLICE_MS / 10;
    this.callsUntilClock = this.callsPerClock = areQuick ? Math.min(2 * this.callsPerClock, MOST_CALLS_PER_CLOCK) : 1;
    this.isSliceSpent = now - this.sliceStart > WORK_SLICE_MS;
    return (this.lastClock = now);
  }

  private readonly onTurn = (): void => {
    this.turn = null;
    this.takeTurn();
  };

  private takeTurn(): void {
    if (this.closed) return;
    if (this.poll()) {
      this.attend();
      this.drain();
    } else if (this.turn === null && (this.policy.mayPoll(clock(), false) || !this.fallAsleep())) this.beginSlice();
    if (this.turn !== null && this.pending.newer !== this.pending && !this.isStepQueued) this.queueStep();
  }

  /** With no promise pending, what comes is for a window, or unexpected. Otherwise the next step takes it. */
  private drain(): void {
    const { pending } = this;
    this.pollsPerStep = 1;
    if (pending.newer !== pending || this.promisesSettled !== this.settledAtLastTurn) {
      this.settledAtLastTurn = this.promisesSettled;
      return;
    }
    while (this.readClock() - this.sliceStart < WORK_SLICE_MS / 2 && this.poll());
  }
  private settledAtLastTurn = 0;

  /** Leaves the descriptors armed on the event loop. False if there is work after all. */
  private fallAsleep(): boolean {
    const now = clock();
    let sleepMs = this.prepareToSleep(now);
    if (sleepMs === 0) return false;
    const isAwaited = this.pending.newer !== this.pending;
    // Asking may cost a transport a round trip, so it waits until nothing else keeps the process alive.
    const isFlushing = !isAwaited && this.backlog.hasUnflushed();
    if (isFlushing) sleepMs = Math.min(sleepMs, FLUSH_CHECK_MS);
    if (isAwaited || isFlushing) this.keepAlive.ref();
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

  /** Returns how long the runtime may sleep. */
  private prepareToSleep(now: number): number {
    const { sources } = this;
    const backOffMs = Math.min(Math.max((now - this.policy.idleSince) / 8, 1), LONGEST_BACK_OFF_MS);
    let sleepMs = Infinity;
    for (let i = 0; i < sources.length; i++) sleepMs = Math.min(sleepMs, sources[i].prepareToSleep?.() ?? backOffMs);
    // The transports have armed, so room that appears after this last try ends the sleep.
    if (this.hasBacklog && this.backlog.progress() > 0) return 0;
    if (sleepMs > 0) this.sleeps.value++;
    return sleepMs;
  }

  private arm(request: Request, timeout: number, signal: AbortSignal | undefined): void {
    request.disarm = armCancellation(request, timeout, signal, (reason) => this.cancel(request, reason));
  }

  /** What has arrived by now is still in time. */
  private cancel(operation: Operation<unknown>, reason: RankwireError): void {
    this.pollThoroughly();
    if (!operation.settled) operation.cancel(reason);
  }

  private pendingRequests(): Request[] {
    const requests = [];
    for (let request = this.pending.newer; request !== this.pending; request = request.newer) requests.push(request);
    return requests;
  }
}

export function blockedInProgramCall(): RankwireError {
  return new RankwireError('WOULD_DEADLOCK', 'a Sync call cannot wait inside a reduction function');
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
