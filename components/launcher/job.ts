import { setImmediate } from 'node:timers/promises';
import { Blame, DETECTION_LAG_MS, type PeerLoss } from './blame';
import { ProcessGroups } from './process-groups';
import type { RankExit, RankProcess } from './rank-process';

/** A wrapper that outlives its program, as `node --watch` does, must not keep that program's error from the user. */
const LOSS_SHOWN_AFTER_MS = 1000;

/** Decides when a job ends and with what status, and sees that it does end. */
export class Job {
  readonly groups: ProcessGroups;
  readonly blame = new Blame();
  private readonly leaders = new Map<number, number>();
  private readonly timers = new Set<NodeJS.Timeout>();
  private aborted: RankExit | null = null;
  private interruptedWith: number | null = null;
  private ending = false;

  constructor(
    private readonly keepGoing: boolean,
    private readonly killTimeout: number,
    private readonly print: (text: string) => void,
  ) {
    this.groups = new ProcessGroups(killTimeout);
  }

  get isEnding(): boolean {
    return this.ending;
  }

  /** Settles when the rank, and everything in its process group, has ended. */
  async watch(rank: number, { pid, exited }: RankProcess, onExit: (exit: RankExit) => void): Promise<RankExit> {
    this.groups.add(pid);
    this.leaders.set(rank, pid);
    const exit = await exited;
    const wasToldToEnd = this.groups.isEnding(pid);
    await this.groups.remove(pid);
    this.leaders.delete(rank);
    // Its last messages are read in the next turn of the event loop at the latest.
    await setImmediate();
    await setImmediate();
    onExit(exit);
    if (exit.status !== 0 && !wasToldToEnd) this.fail(exit);
    return exit;
  }

  onPeerLoss(rank: number, loss: PeerLoss): void {
    this.blame.onPeerLoss(rank, loss);
    this.after(LOSS_SHOWN_AFTER_MS, () => this.ending || this.blame.takeLosses(false).forEach(this.print));
  }

  abort(rank: number, status: number): void {
    if (this.ending) return;
    this.aborted = { rank, code: status, signal: null, status };
    this.end('SIGTERM', [rank]);
  }

  /** Ends the job from outside. It has `status`, unless a rank has failed. */
  interrupt(signal: NodeJS.Signals, status: number): void {
    this.interruptedWith ??= status;
    this.end(signal, []);
  }

  /** Does nothing if the job has ended by then. */
  after(ms: number, action: () => unknown): void {
    this.timers.add(setTimeout(action, ms));
  }

  /** `failure` is the rank that failed first, by itself and not because it was told to end. */
  close(): { status: number; failure: RankExit | null } {
    for (const timer of this.timers) clearTimeout(timer);
    this.groups.close();
    const cause = this.aborted ?? this.blame.first;
    const status = cause?.status ?? this.interruptedWith ?? 0;
    this.blame.takeLosses(this.ending).forEach(this.print);
    return { status, failure: status === 0 ? null : cause };
  }

  private fail(exit: RankExit): void {
    this.blame.onFailure(exit);
    if (!this.keepGoing) this.after(DETECTION_LAG_MS, () => this.ending || this.end('SIGTERM', this.blame.suspects()));
  }

  /** The `spared` ranks are on their way out, and get the kill timeout to exit by themselves before they are told to. */
  private end(signal: NodeJS.Signals, spared: readonly number[]): void {
    this.ending = true;
    for (const [rank, leader] of this.leaders) if (!spared.includes(rank)) this.groups.end(leader, signal);
    if (spared.length > 0) this.after(this.killTimeout, () => this.end(signal, []));
  }
}
