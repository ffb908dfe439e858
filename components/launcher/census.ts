import { setTimeout } from 'node:timers/promises';
import type { FromRank, WaitReport } from '../../framework/contracts/launcher';
import type { RankState } from './hang-table';

/** A rank whose event loop has not turned in this time counts as computing. */
const ANSWER_WITHIN_MS = 500;
const ANSWER_CHECK_MS = 10;

interface Report {
  readonly waits: readonly WaitReport[];
  readonly at: number;
}

/** Keeps track of what each rank is doing. One that is blocked in a Sync call has said so; the others are asked. */
export class Census {
  /** Of the ranks that are not in the job. */
  private readonly phases = new Map<number, string>();
  private readonly blocked = new Map<number, Report>();
  private readonly answers = new Map<number, Report>();

  constructor(
    private readonly size: number,
    private readonly ranks: { query(rank: number): void; isInFence(rank: number): boolean },
  ) {
    for (let rank = 0; rank < size; rank++) this.phases.set(rank, 'has not called init()');
  }

  onMessage(rank: number, message: FromRank): void {
    const at = performance.now();
    if (message.type === 'hello') this.phases.delete(rank);
    if (message.type === 'leave') this.onLeave(rank, 'has closed its runtime');
    if (message.type === 'pending') this.answers.set(rank, { waits: message.waits, at });
    if (message.type !== 'blocked') return;
    if (message.waits) this.blocked.set(rank, { waits: message.waits, at });
    else this.blocked.delete(rank);
  }

  onLeave(rank: number, phase: string): void {
    this.phases.set(rank, phase);
    this.blocked.delete(rank);
  }

  /** By rank. */
  async take(): Promise<RankState[]> {
    const start = performance.now();
    const all = [...Array(this.size).keys()];
    const isSilent = (rank: number) => this.stateOf(rank, start) === null;
    for (const rank of all.filter(isSilent)) this.ranks.query(rank);
    while (all.some(isSilent) && performance.now() - start < ANSWER_WITHIN_MS) await setTimeout(ANSWER_CHECK_MS);
    return all.map((rank) => this.stateOf(rank, start) ?? 'is computing, and does not answer');
  }

  private stateOf(rank: number, askedAt: number): RankState | null {
    if (this.phases.has(rank)) return this.phases.get(rank)!;
    if (this.ranks.isInFence(rank)) return 'waits in init()';
    const answer = this.answers.get(rank);
    const report = this.blocked.get(rank) ?? (answer && answer.at >= askedAt ? answer : null);
    return report && report.waits.map((wait) => ({ ...wait, ageMs: wait.ageMs + performance.now() - report.at }));
  }
}
