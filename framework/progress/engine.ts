import type { Operation, ProgressSource } from '../contracts/progress';
import type { ShortReceiver } from '../contracts/transport';
import type { Counter } from '../counters';
import { published } from '../diagnostics';
import { RankwireError, withPresentStack } from '../errors';
import { timedOut } from './cancellation';
import { Descriptors } from './descriptors';
import { clock } from './event-loop';
import type { WaitPolicy } from './policy';

/** The short way looks at one peer. The other sources get a poll after this many of its answers, or of its bursts. */
const ANSWERS_PER_POLL = 64;
const BURSTS_PER_POLL = 8;
/** Of those polls, one in this many also looks for new connections and hang-ups. */
const POLLS_PER_SYSTEM_CALL = 64;
const LONGEST_DRAIN_MS = 0.5;
const LONGEST_BLOCK_MS = 100;
/** For a source that cannot end a sleep. */
const LONGEST_BACK_OFF_MS = 20;

/** What is left to send, or to announce, once the transports have been polled. */
export interface Backlog {
  progress(): number;
  /** Whether something sent is still on its way out, which keeps the process alive. */
  hasUnflushed(): boolean;
}

const NO_BACKLOG: Backlog = { progress: () => 0, hasUnflushed: () => false };

/** Polls the transports, and blocks for Sync calls. `Progress` adds the event loop and promises. */
export abstract class ProgressEngine {
  backlog = NO_BACKLOG;
  hasBacklog = false;
  /** Set from when a Sync call with no timeout starts its operation until it waits for it. */
  mayBlock = false;
  /** While this is true a transport may be in mid-call, and must not be entered again. */
  isPolling = false;
  /** True within a function of the program's own that progress has called. It must not wait. */
  inProgramCall = false;
  /** Called when a signal interrupts a Sync call's sleep, since the signal's own listeners cannot run. */
  onInterrupted: ((blocked: Operation<unknown>, since: number) => void) | null = null;
  /** Called when a Sync call has waited for long. What it returns is called when that wait ends. */
  onLongWait: ((blocked: Operation<unknown>, since: number) => () => void) | null = null;
  protected pendingCount = 0;
  private sources: ProgressSource[] = [];
  private readonly descriptors = new Descriptors(() => this.takeTurn());
  /** `pollFor` has spent the polling of the wait that `waitSync` takes over. */
  private isWaitUnderWay = false;
  private answersUntilPoll = ANSWERS_PER_POLL;
  private pollsSinceSystemCall = 0;

  constructor(
    readonly policy: WaitPolicy,
    private readonly sleeps: Counter,
  ) {}

  /** Makes sure that the event loop comes back here. Call it after touching a transport outside any wait. */
  abstract attend(): void;

  protected abstract takeTurn(): void;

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
    'no inline';
    const { sources, isPolling } = this;
    this.isPolling = true;
    let events = 0;
    let round = 0;
    for (; round < rounds && events === 0; round++) {
      for (let i = 0; i < sources.length; i++) events += sources[i].progress();
      if (this.hasBacklog) events += this.backlog.progress();
    }
    this.isPolling = isPolling;
    if (events > 0) this.policy.onEvent(round > 1);
    return events > 0;
  }

  /** Also looks behind the descriptors, where new connections and hang-ups wait. It costs a system call. */
  pollThoroughly(): void {
    this.descriptors.block(0);
    this.drain();
    this.attend();
  }

  /** Polls one peer for as long as the policy allows. False leaves the wait to `waitSync`. */
  pollFor(receiver: Pick<ShortReceiver, 'hasFragment'>): boolean {
    'no inline';
    const { policy } = this;
    if (this.hasBacklog || this.pendingCount > 0) return false;
    policy.beginWait();
    for (let burst = 1; policy.mayPoll(clock(), true); burst++) {
      if (receiver.hasFragment(policy.spins)) {
        policy.onEvent(true);
        return true;
      }
      if (burst % BURSTS_PER_POLL === 0 && this.poll()) return false;
    }
    this.isWaitUnderWay = true;
    return false;
  }

  /** A call has had its answer with no poll, as by the short way. */
  onAnswer(): void {
    this.policy.answers++;
    if (--this.answersUntilPoll === 0) this.pollOthers();
  }

  waitSync<T>(operation: Operation<T>, timeout: number | undefined): T {
    'no inline';
    this.mayBlock = false;
    if (!this.isWaitUnderWay) this.policy.beginWait();
    this.isWaitUnderWay = false;
    if (operation.settled) this.onAnswer();
    else this.poll(this.policy.burst);
    if (!operation.settled) this.block(operation, timeout ?? Infinity);
    this.attend();
    if (operation.error !== null) throw published(withPresentStack(operation.error));
    return operation.result;
  }

  /** Runs the program's own function from within progress. A transport is in mid-call, so polls do nothing meanwhile. */
  callProgram(action: () => void): void {
    const { sources, backlog, inProgramCall, isPolling } = this;
    this.sources = [];
    this.backlog = NO_BACKLOG;
    this.inProgramCall = this.isPolling = true;
    try {
      action();
    } finally {
      this.sources = [...sources, ...this.sources];
      this.backlog = backlog;
      this.inProgramCall = inProgramCall;
      this.isPolling = isPolling;
    }
  }

  /** Handles what has arrived, for a bounded time. */
  protected drain(): void {
    if (!this.poll()) return;
    for (const end = clock() + LONGEST_DRAIN_MS; this.poll() && clock() < end;);
  }

  /** Arms the descriptors, and returns how long the runtime may sleep. */
  protected prepareToSleep(now: number): number {
    const { sources } = this;
    const backOffMs = Math.min(Math.max((now - this.policy.idleSince) / 8, 1), LONGEST_BACK_OFF_MS);
    let sleepMs = Infinity;
    for (let i = 0; i < sources.length; i++) sleepMs = Math.min(sleepMs, sources[i].prepareToSleep?.() ?? backOffMs);
    // The transports have armed, so room that appears after this last try ends the sleep.
    if (this.hasBacklog && this.backlog.progress() > 0) {
      this.policy.onEvent(false);
      return 0;
    }
    if (sleepMs > 0) this.sleeps.value++;
    return sleepMs;
  }

  /** What has arrived by now is still in time. */
  protected cancel(operation: Operation<unknown>, reason: RankwireError): void {
    this.pollThoroughly();
    if (!operation.settled) operation.cancel(reason);
  }

  private pollOthers(): void {
    'no inline';
    this.answersUntilPoll = ANSWERS_PER_POLL;
    this.pollsSinceSystemCall = (this.pollsSinceSystemCall + 1) % POLLS_PER_SYSTEM_CALL;
    if (this.pollsSinceSystemCall === 0) this.descriptors.block(0);
    this.poll();
  }

  /** The rest of a Sync call's wait, after its first burst. */
  private block(operation: Operation<unknown>, timeout: number): void {
    'no inline';
    if (this.inProgramCall) {
      const error = blockedInProgramCall();
      operation.cancel(error);
      throw error;
    }
    const { policy } = this;
    const since = clock();
    let deadline = since + timeout;
    let endLongWait: (() => void) | undefined;
    for (let now = since, isIdle = false; ; now = clock()) {
      if (now >= deadline) {
        deadline = Infinity;
        this.cancel(operation, timedOut(operation, timeout));
      } else if (isIdle && !policy.mayPoll(now, true)) {
        if (now - since >= LONGEST_BLOCK_MS) endLongWait ??= this.onLongWait?.(operation, since);
        const sleepMs = Math.min(this.prepareToSleep(now), deadline - now, LONGEST_BLOCK_MS);
        if (!this.descriptors.block(sleepMs)) this.onInterrupted?.(operation, since);
      }
      isIdle = operation.settled || !this.poll(policy.burst);
      if (operation.settled) return endLongWait?.();
    }
  }
}

export function blockedInProgramCall(): RankwireError {
  return new RankwireError('WOULD_DEADLOCK', 'a Sync call cannot wait inside a reduction function');
}
