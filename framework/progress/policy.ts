import { leaveCpu } from '../platform/cpus';
import { libc } from '../platform/libc';
import { IS_NATIVE } from '../platform/support';
import { loosen } from '../shapes';
import { clock } from './event-loop';

const NOT_IDLE = -Infinity;
/** Polling between two looks at the clock should take about this long. */
const BURST_MS = 0.004;
const LONGEST_BURST = 1024;
/** A process outside a job has no core of its own, so its event loop polls only for about what a sleep would cost. */
const SHARE_OUTSIDE_JOB = 1 / 4;
const YIELD_AFTER_MS = 0.03;
/** A yield that takes longer than this has run another thread. */
const SLOW_YIELD_MS = 0.003;
/** The core counts as shared until this many yields in a row have found nobody else. */
const QUICK_YIELDS_TO_FORGET = 8;
/** At random, so that of two threads on one core only one leaves it. */
const someHandOvers = () => 8 + Math.floor(32 * Math.random());
const FUTILE_WITHIN_MS = 5;

// A wait polls while the credit is positive. These are its bounds, and what each outcome of a wait adds to it.
const [LEAST_CREDIT, MOST_CREDIT] = [-4, 12];
const [ANSWERED, IN_VAIN, SHORT_SLEEP, LONG_SLEEP] = [1, -3, 1, -2];
/** Losing the core to a stranger for a whole time slice costs more credit each time, up to this much. */
const GREATEST_PENALTY = 4096;
/** Answers after which such a loss is forgotten. */
const ANSWERS_TO_FORGET = 256;

/**
 * Decides whether a wait polls, yields or sleeps. Polling is earned: it goes on while it is answered, and a wait that
 * sleeps at once earns it back by ending so soon that polling would have been answered.
 */
export class WaitPolicy {
  /** How many polls may go by before `mayPoll` is asked. */
  burst = 1;
  /** How many times a receive may look for its message by the short way, at about a nanosecond each. */
  spins = 0;
  /** False while waits sleep at once. */
  isEarned = true;
  /** When `mayPoll` was first asked since anything happened. */
  idleSince = NOT_IDLE;
  /** Waits that polling has answered. The wait loop counts those that end within their first burst. */
  answers = 0;
  private credit = 1;
  private penalty = 0;
  private answersAtLastLoss = 0;
  private answersCredited = 0;
  private state: 'polling' | 'in vain' | 'asleep' = 'polling';
  private limitMs = NaN;
  private lastAskedAt = clock();
  private timedBurst = 16;
  private yieldsUntilAlone = 0;
  private handOvers = 0;
  private handOversToLeave = someHandOvers();
  private leftCoreAt = -Infinity;
  private eventLoopShare = SHARE_OUTSIDE_JOB;

  constructor(private spinMs: number) {
    // The portable way cannot yield, and its sockets' thread needs the core.
    if (!IS_NATIVE) this.spinMs = 0;
    loosen(this);
  }

  /** With more ranks than CPUs, polling only delays the rank that is awaited. */
  setPlace({ isInJob, hasCpuToItself }: { isInJob: boolean; hasCpuToItself: boolean }): void {
    this.eventLoopShare = isInJob ? 1 : SHARE_OUTSIDE_JOB;
    if (!hasCpuToItself) this.spinMs = 0;
    this.chooseBurst();
  }

  /** Asked after a burst that found nothing. On false the caller sleeps. */
  mayPoll(now: number, blocking: boolean): boolean {
    'no inline';
    if (this.idleSince < 0) this.beginIdle(now, blocking);
    else if (this.burst === this.timedBurst) this.fitBurst(now - this.lastAskedAt);
    this.lastAskedAt = now;
    const idleMs = now - this.idleSince;
    if (this.state === 'polling' && idleMs >= this.limitMs) this.giveUp(IN_VAIN);
    if (this.state === 'polling' && (idleMs >= YIELD_AFTER_MS || this.yieldsUntilAlone > 0)) this.yieldCore(now);
    this.chooseBurst();
    return this.state === 'polling';
  }

  beginWait(): void {
    if (this.idleSince >= 0) this.endIdle(false);
  }

  /** Something has happened. `wasPolledFor` says that it was not there at the first look. */
  onEvent(wasPolledFor: boolean): void {
    if (this.idleSince >= 0) this.endIdle(true);
    else this.answers += wasPolledFor ? 1 : 0;
  }

  private endIdle(isAnswer: boolean): void {
    'no inline';
    if (this.state === 'asleep') {
      // The sleep ended with two wake-ups, the peer's and ours, which polling would not have needed.
      if (clock() - this.idleSince >= 2 * this.limitMs) this.addCredit(LONG_SLEEP);
      else if (isAnswer) this.addCredit(SHORT_SLEEP);
    } else if (this.state === 'polling' && isAnswer) this.answers++;
    this.idleSince = NOT_IDLE;
    this.state = this.credit > 0 ? 'polling' : 'asleep';
    this.chooseBurst();
  }

  private beginIdle(now: number, blocking: boolean): void {
    this.addCredit(ANSWERED * (this.answers - this.answersCredited));
    this.answersCredited = this.answers;
    this.idleSince = now;
    this.limitMs = blocking ? this.spinMs : this.spinMs * this.eventLoopShare;
    this.state = this.credit > 0 && this.limitMs > 0 ? 'polling' : 'asleep';
  }

  private giveUp(credit: number): void {
    this.state = 'in vain';
    this.addCredit(credit);
  }

  /**
   * Offers the core to a peer that shares it. Sleeping at once instead would be a trap: the kernel wakes a process on
   * its waker's core, and parts the two only while both stay runnable.
   */
  private yieldCore(now: number): void {
    'no inline';
    libc.schedYield();
    this.lastAskedAt = clock();
    const awayMs = this.lastAskedAt - now;
    if (awayMs > SLOW_YIELD_MS) this.yieldsUntilAlone = QUICK_YIELDS_TO_FORGET;
    else if (this.yieldsUntilAlone > 0) this.yieldsUntilAlone--;
    this.handOvers = awayMs > SLOW_YIELD_MS && awayMs < this.spinMs ? this.handOvers + 1 : 0;
    if (this.handOvers >= this.handOversToLeave) this.leaveCore();
    if (awayMs >= 5 * this.spinMs) this.loseCore();
  }

  /** The kernel takes tens of milliseconds to part two threads that keep handing one core to each other. */
  private leaveCore(): void {
    leaveCpu();
    // Where no core is free the two soon meet again, and moving should then be rare.
    const wasFutile = this.lastAskedAt - this.leftCoreAt < FUTILE_WITHIN_MS;
    this.handOversToLeave = wasFutile ? 2 * this.handOversToLeave : someHandOvers();
    this.leftCoreAt = this.lastAskedAt;
    this.handOvers = 0;
  }

  private loseCore(): void {
    const isRepeated = this.answers - this.answersAtLastLoss < ANSWERS_TO_FORGET;
    this.penalty = isRepeated ? Math.min(2 * this.penalty + 1, GREATEST_PENALTY) : 0;
    this.answersAtLastLoss = this.answers;
    this.giveUp(0);
    this.credit -= this.penalty;
  }

  private addCredit(change: number): void {
    this.credit = Math.min(Math.max(this.credit + change, Math.min(this.credit, LEAST_CREDIT)), MOST_CREDIT);
  }

  /** A poll takes from a few nanoseconds to a system call's time, by the transport and by V8's progress. */
  private fitBurst(tookMs: number): void {
    if (tookMs < BURST_MS / 2) this.timedBurst = Math.min(2 * this.timedBurst, LONGEST_BURST);
    else if (tookMs > 2 * BURST_MS) this.timedBurst = Math.max(this.timedBurst >> 1, 2);
  }

  private chooseBurst(): void {
    this.isEarned = this.state === 'polling' && this.spinMs > 0;
    const spins = this.isEarned && this.yieldsUntilAlone === 0;
    this.burst = spins ? this.timedBurst : 1;
    this.spins = spins ? (Math.min(BURST_MS, this.spinMs) * 2e6) | 0 : 0;
  }
}
