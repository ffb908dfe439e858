import { ProcessGroups } from './process-groups';
import { statusOfSignal, type RankExit } from './rank-process';

const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;
const RELAYED_SIGNALS = ['SIGUSR1', 'SIGUSR2'] as const;

// A failure makes its peers fail too, and they may be reaped first. Waiting a moment lets the cause be seen.
const LINGER_MS = 100;
const UNCAUGHT_EXCEPTION = 1;

/** Decides when a job ends and with what status, and sees that it does end. */
export class Job {
  private readonly groups = new ProcessGroups();
  private readonly cleanups: (() => void)[] = [];
  private readonly failures: RankExit[] = [];
  private interruptedBy: NodeJS.Signals | null = null;
  private ending = false;

  constructor(
    private readonly keepGoing: boolean,
    private readonly killTimeout: number,
  ) {}

  get isEnding(): boolean {
    return this.ending;
  }

  /** The rank that failed first, by itself and not because it was told to end. */
  get failure(): RankExit | null {
    return this.failures.find(({ status }) => status !== UNCAUGHT_EXCEPTION) ?? this.failures[0] ?? null;
  }

  get status(): number {
    return this.failure?.status ?? (this.interruptedBy ? statusOfSignal(this.interruptedBy) : 0);
  }

  watch(pid: number, exited: Promise<RankExit>): void {
    this.groups.add(pid);
    void exited.then((exit) => {
      this.groups.remove(pid);
      if (exit.status === 0 || this.ending) return;
      this.failures.push(exit);
      if (!this.keepGoing) this.after(LINGER_MS, () => this.end('SIGTERM'));
    });
  }

  interrupt(signal: NodeJS.Signals): void {
    this.interruptedBy ??= signal;
    this.end(signal);
  }

  interruptOn(signal: AbortSignal): void {
    const interrupt = () => this.interrupt('SIGTERM');
    signal.addEventListener('abort', interrupt);
    this.cleanups.push(() => signal.removeEventListener('abort', interrupt));
  }

  /** Ranks have their own process groups, so the terminal's signals reach them only through us. */
  forwardSignals(): void {
    for (const signal of ENDING_SIGNALS) {
      this.listen(process, signal, () => this.interrupt(this.interruptedBy ? 'SIGKILL' : signal));
    }
    for (const signal of RELAYED_SIGNALS) this.listen(process, signal, () => this.groups.signalLeaders(signal));
    this.listen(process, 'SIGTSTP', () => {
      this.groups.signalGroups('SIGSTOP');
      process.kill(process.pid, 'SIGSTOP');
    });
    this.listen(process, 'SIGCONT', () => this.groups.signalGroups('SIGCONT'));
  }

  /** Adds a listener for as long as the job lasts. */
  listen(emitter: NodeJS.EventEmitter, event: string, listener: () => void): void {
    emitter.on(event, listener);
    this.cleanups.push(() => emitter.off(event, listener));
  }

  close(): void {
    for (const cleanup of this.cleanups) cleanup();
    this.groups.close();
  }

  private end(signal: NodeJS.Signals): void {
    if (this.ending && signal !== 'SIGKILL') return;
    this.ending = true;
    this.groups.signalGroups(signal);
    this.after(this.killTimeout, () => this.groups.signalGroups('SIGKILL'));
  }

  private after(ms: number, action: () => void): void {
    const timer = setTimeout(action, ms);
    this.cleanups.push(() => clearTimeout(timer));
  }
}
