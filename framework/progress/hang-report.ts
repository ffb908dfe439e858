import { param } from '../../config';
import { defineService, type Module, type Token } from '../contracts/component';
import type { LauncherLink, WaitReport } from '../contracts/launcher';
import { ANY_SOURCE } from '../contracts/messaging';
import type { Group } from '../contracts/peers';
import type { Operation, Wait } from '../contracts/progress';
import { printDiagnostic } from '../logger';
import { awaitingSite, callingSite } from '../call-site';
import { clock } from './event-loop';
import { PROGRESS, type Progress } from './progress';
import type { Request } from './request';

const MOST_SHOWN = 50;

/** Says what a rank is waiting for: to `rankwire run` when that asks, and on standard error at a signal. */
export class HangReport implements Module {
  /** Called when a Sync call has waited for long, since the rank may be killed before it does anything else. */
  onStall = () => {};
  private world: Group | null = null;

  constructor(
    private readonly progress: Progress,
    private readonly signal: NodeJS.Signals | null,
  ) {
    if (signal === null) return;
    process.on(signal, this.print);
    progress.onInterrupted = (operation, since) => this.printWith([{ operation, ageMs: clock() - since }]);
  }

  start(world: Group, launcher: LauncherLink | undefined): void {
    this.world = world;
    this.progress.onLongWait = (operation, since) => {
      this.onStall();
      // A blocked thread cannot answer a query, so it reports beforehand.
      if (launcher) {
        const blocked = this.reportsOf(operation, clock() - since, callingSite());
        const pending = this.oldest().flatMap((request) => this.reportsOf(request, ageOf(request)));
        launcher.send({ type: 'blocked', waits: [...blocked, ...pending].slice(0, MOST_SHOWN) });
      }
      return () => launcher?.send({ type: 'blocked', waits: null });
    };
    if (launcher) launcher.onQuery = () => void this.answer(launcher);
  }

  close(): void {
    if (this.signal) process.off(this.signal, this.print);
  }

  private async answer(launcher: LauncherLink): Promise<void> {
    const requests = this.oldest();
    const sites = await Promise.all(requests.map(awaitingSite));
    const waits = requests.flatMap((request, index) =>
      request.settled ? [] : this.reportsOf(request, ageOf(request), sites[index]),
    );
    launcher.send({ type: 'pending', waits: waits.slice(0, MOST_SHOWN) });
  }

  private readonly print = (): void => this.printWith([]);

  private printWith(blocked: { operation: Operation<unknown>; ageMs: number }[]): void {
    const promised = this.progress.pendingRequests().map((operation) => ({ operation, ageMs: ageOf(operation) }));
    const pending = [...blocked, ...promised];
    const lines = pending.slice(0, MOST_SHOWN).map(({ operation, ageMs }) => {
      const [{ communicator, peer }] = this.reportsOf(operation, ageMs);
      const inWorld = typeof peer === 'number' ? `, which is world rank ${peer}` : '';
      const place = communicator ? ` (on world${communicator}${inWorld})` : '';
      return `\n  ${operation.describe()}${place}, for ${(ageMs / 1000).toFixed(1)} s`;
    });
    const who = this.world ? `rank ${this.world.rank}` : 'a rank in init()';
    printDiagnostic(`${who} has ${pending.length} pending${lines.join('')}`);
  }

  private oldest(): Request[] {
    return this.progress.pendingRequests().slice(0, MOST_SHOWN);
  }

  private reportsOf(operation: Operation<unknown>, ageMs: number, site?: string): WaitReport[] {
    const waits = operation.waits?.() ?? [];
    if (waits.length === 0) return [{ call: operation.describe(), ageMs, site }];
    return waits.map((wait) => ({ call: wait.call, tag: wait.tag, ageMs, site, ...this.inWorld(wait) }));
  }

  private inWorld({ call, group, peer }: Wait): Partial<WaitReport> {
    if (group.namespace !== this.world?.namespace) return { call: `${call} on a connection` };
    const communicator = group.name;
    if (peer !== 'all') return { communicator, peer: peer === ANY_SOURCE ? 'any' : group.rankInNamespace(peer) };
    if (group.size === this.world.size) return { communicator, peer };
    return {
      communicator,
      peer,
      members: Array.from({ length: group.size }, (_, rank) => group.rankInNamespace(rank)),
    };
  }
}

const ageOf = ({ since }: Request) => (clock() - since) % 2 ** 32;

export const HANG_REPORT: Token<HangReport> = 'report';

export const hangReportService = defineService({
  token: HANG_REPORT,
  params: {
    signal: param.enum({
      values: ['none', 'SIGUSR2', 'SIGUSR1', 'SIGQUIT'],
      default: 'none',
      help: 'On this signal a rank prints its pending operations, with peer, tag and age, and carries on. rankwire run needs none.',
    }),
  },
  needs: { progress: PROGRESS },
  create: ({ params: { signal }, progress }) => new HangReport(progress, signal === 'none' ? null : signal),
});
