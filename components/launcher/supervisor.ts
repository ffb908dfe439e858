import { formatDuration } from '../../config/quantities';
import type { FromRank } from '../../framework/contracts/launcher';
import { Census } from './census';
import { ControlServer, type ControlListener } from './control-server';
import { formatHangTable, type RankState } from './hang-table';
import { Job } from './job';
import type { LaunchOptions } from './options';
import type { Output } from './output';
import { statusOfSignal, type RankExit, type RankProcess } from './rank-process';

const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;
/** As timeout(1) has it. */
const TIMED_OUT = 124;
/** Ctrl-C prints the table if a call has waited for this long. */
const STUCK_AFTER_MS = 1000;
/** Under npx, one Ctrl-C comes twice: from the terminal, and again from npm. */
const REPEATED_WITHIN_MS = 100;

const isStuck = (state: RankState) => typeof state !== 'string' && state.some(({ ageMs }) => ageMs >= STUCK_AFTER_MS);

/** Acts on what the ranks say, and on signals and the clock. */
export class Supervisor implements ControlListener {
  readonly job: Job;
  readonly server: ControlServer;
  /** Where the ranks have put their parts of a timeline. */
  readonly traceFolders = new Set<string>();
  private readonly census: Census;
  private readonly cleanups: (() => void)[] = [];
  private signalledAt: number | null = null;

  constructor(
    { keepGoing = false, killTimeout = 2000, timeout, signal, foreground }: LaunchOptions,
    size: number,
    private readonly output: Output,
  ) {
    this.job = new Job(keepGoing, killTimeout, (text) => output.print(text));
    this.server = new ControlServer(size, output.isForwarded && !keepGoing && size > 1, this);
    this.census = new Census(size, {
      query: (rank) => this.server.send(rank, { type: 'query' }),
      isInFence: (rank) => this.server.isInFence(rank),
    });
    if (timeout !== undefined) this.job.after(timeout, () => this.onTimeout(timeout));
    if (signal) this.interruptOn(signal);
    if (foreground) this.forwardSignals();
  }

  /** Settles when the rank has ended and its output has been delivered. */
  async watch(rank: number, started: RankProcess): Promise<RankExit> {
    if (started.socket) this.server.admit(started.socket);
    const exit = await this.job.watch(rank, started, ({ signal, status }) => {
      this.job.blame.onLeave(rank, false);
      this.census.onLeave(rank, signal ? `was killed by ${signal}` : `has exited with status ${status}`);
      this.server.onExit(rank);
    });
    await started.drain();
    return exit;
  }

  onMessage(rank: number, message: FromRank): void {
    const { job } = this;
    this.census.onMessage(rank, message);
    if (message.type === 'hello') job.blame.onJoin(rank);
    else if (message.type === 'leave') job.blame.onLeave(rank, true);
    else if (message.type === 'peer-lost') job.onPeerLoss(rank, message);
    else if (message.type === 'abort') job.abort(rank, message.status);
    else if (message.type === 'trace') this.traceFolders.add(message.folder);
  }

  onHangUp(rank: number): void {
    this.job.blame.onLeave(rank, false);
  }

  interrupt(signal: NodeJS.Signals): void {
    this.job.interrupt(signal, statusOfSignal(signal));
  }

  close(): { status: number; failure: RankExit | null } {
    for (const cleanup of this.cleanups) cleanup();
    this.server.close();
    return this.job.close();
  }

  private interruptOn(signal: AbortSignal): void {
    const interrupt = () => this.interrupt('SIGTERM');
    signal.addEventListener('abort', interrupt);
    this.cleanups.push(() => signal.removeEventListener('abort', interrupt));
  }

  /** Ranks have their own process groups, so the terminal's signals reach them only through us. */
  private forwardSignals(): void {
    const { groups } = this.job;
    for (const signal of ENDING_SIGNALS) this.listen(signal, () => this.onEndingSignal(signal));
    this.listen('SIGUSR1', () => groups.signalLeaders('SIGUSR1'));
    this.listen('SIGUSR2', async () => {
      groups.signalListeners('SIGUSR2');
      this.printTable('what the ranks are waiting for', await this.census.take());
    });
    this.listen('SIGTSTP', () => {
      groups.signalGroups('SIGSTOP');
      process.kill(process.pid, 'SIGSTOP');
    });
    this.listen('SIGCONT', () => groups.signalGroups('SIGCONT'));
  }

  private async onEndingSignal(signal: NodeJS.Signals): Promise<void> {
    if (this.signalledAt !== null) {
      if (performance.now() - this.signalledAt > REPEATED_WITHIN_MS)
        this.job.interrupt('SIGKILL', statusOfSignal(signal));
      return;
    }
    this.signalledAt = performance.now();
    if (signal === 'SIGINT' && !this.job.isEnding) {
      const states = await this.census.take();
      if (states.some(isStuck)) this.printTable('what the ranks were waiting for', states);
    }
    this.interrupt(signal);
  }

  private async onTimeout(timeout: number): Promise<void> {
    if (this.job.isEnding) return;
    this.printTable(`the job was still running after ${formatDuration(timeout)}`, await this.census.take());
    this.job.interrupt('SIGTERM', TIMED_OUT);
  }

  private printTable(title: string, states: readonly RankState[]): void {
    this.output.print(`rankwire: ${title}\n${formatHangTable(states)}`);
  }

  private listen(signal: NodeJS.Signals, listener: () => unknown): void {
    process.on(signal, listener);
    this.cleanups.push(() => process.off(signal, listener));
  }
}
