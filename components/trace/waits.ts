import { Queue } from '../../framework/queue';

/** A call as the timeline shows it. */
export interface Slice {
  readonly rank: number;
  /** Its row. */
  readonly tid: number;
  readonly start: number;
  readonly end: number;
  /** The time before this is accounted for, by an earlier call or by a peer that was found to be late. */
  explainedUntil: number;
}

/** More than this many, and the oldest will never be complete: a rank has died, or its part was cut short. */
const MOST_UNMATCHED = 100_000;
const MOST_ROWS = 16;
const MOST_PEERS_NAMED = 3;

/**
 * Pairs each message's two ends and each collective's calls, and from that finds who waited for whom. A rank waits for a
 * peer from when it makes a call until the peer makes the matching one: Scalasca's late sender and late receiver.
 */
export class WaitAnalysis {
  private readonly inCalls = new Map<number, number>();
  /** By the rank that waited, and then by the peer. */
  private readonly waited = new Map<number, Map<number, number>>();
  /** Messages of one communicator, tag and direction match in order, so the ends that came first queue up. */
  private readonly unmatched = new Map<string, { isSend: boolean; ends: Queue<Slice> }>();
  private readonly collectives = new Map<string, Slice[]>();
  private readonly collectivesCalled = new Map<string, number>();

  addCall({ rank, end, explainedUntil }: Slice): void {
    this.inCalls.set(rank, (this.inCalls.get(rank) ?? 0) + end - explainedUntil);
  }

  /** Gives the other end, if that has been seen. */
  addMessageEnd(slice: Slice, isSend: boolean, key: string): Slice | null {
    const known = this.unmatched.get(key);
    if (known === undefined || known.isSend === isSend) {
      const { ends } = known ?? remember(this.unmatched, key, { isSend, ends: new Queue<Slice>() });
      if (ends.length < MOST_UNMATCHED) ends.push(slice);
      return null;
    }
    const other = known.ends.shift()!;
    if (known.ends.length === 0) this.unmatched.delete(key);
    this.charge(slice, other);
    this.charge(other, slice);
    return other;
  }

  addCollective(slice: Slice, communicator: string, size: number): void {
    const caller = `${slice.rank} ${communicator}`;
    const index = this.collectivesCalled.get(caller) ?? 0;
    this.collectivesCalled.set(caller, index + 1);
    const key = `${index} ${communicator}`;
    const calls = this.collectives.get(key) ?? remember(this.collectives, key, []);
    if (calls.push(slice) < size) return;
    this.collectives.delete(key);
    // A rank that returned before the last one came was waiting for an earlier one.
    calls.sort((a, b) => b.start - a.start);
    for (const call of calls) {
      const latest = calls.find(({ start }) => start <= call.end)!;
      this.charge(call, latest);
    }
  }

  /** `duration` is the job's. */
  summary(duration: number): string[] {
    const ranks = largestFirst(this.inCalls).slice(0, MOST_ROWS);
    const rows = ranks
      .sort(([a], [b]) => a - b)
      .map(([rank, ms]) => {
        const peers = largestFirst(this.waited.get(rank) ?? new Map()).slice(0, MOST_PEERS_NAMED);
        const share = `${formatTime(ms)} (${Math.round((100 * ms) / duration)}%)`;
        const awaited = peers.map(([peer, waited]) => `rank ${peer}: ${formatTime(waited)}`).join(', ');
        return `  ${String(rank).padEnd(6)}${share.padEnd(16)}${awaited}`.trimEnd();
      });
    return [
      '  rank  in calls        waiting for',
      ...rows,
      ...(this.inCalls.size > MOST_ROWS ? [`  and ${this.inCalls.size - MOST_ROWS} ranks that spent less`] : []),
      ...this.verdict(),
    ];
  }

  /** A rank that is late only because it was waiting itself is no cause, so its own waits are taken off. */
  private verdict(): string[] {
    const [caused, suffered] = [new Map<number, number>(), new Map<number, number>()];
    for (const [rank, peers] of this.waited) {
      for (const [peer, ms] of peers) {
        add(caused, peer, ms);
        add(suffered, rank, ms);
      }
    }
    const [slowest] = largestFirst(new Map([...caused].map(([rank, ms]) => [rank, ms - (suffered.get(rank) ?? 0)])));
    if (!slowest) return [];
    const [forIt, byIt] = [caused, suffered].map((sums) => formatTime(sums.get(slowest[0]) ?? 0));
    return [`rank ${slowest[0]} held the others up most: they waited ${forIt} for it, and it waited ${byIt} for them`];
  }

  private charge(waiter: Slice, peer: Slice): void {
    if (peer.rank === waiter.rank || peer.start <= waiter.explainedUntil || peer.start > waiter.end) return;
    if (!this.waited.has(waiter.rank)) this.waited.set(waiter.rank, new Map());
    add(this.waited.get(waiter.rank)!, peer.rank, peer.start - waiter.explainedUntil);
    waiter.explainedUntil = peer.start;
  }
}

export function formatTime(ms: number): string {
  return ms < 1000 ? `${ms.toFixed(ms < 10 ? 2 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`;
}

const add = (sums: Map<number, number>, key: number, ms: number) => sums.set(key, (sums.get(key) ?? 0) + ms);

const largestFirst = (sums: Map<number, number>) => [...sums].sort(([, a], [, b]) => b - a);

function remember<T>(unmatched: Map<string, T>, key: string, value: T): T {
  // Dropping one at a time would make V8 step over the gaps at each look for the oldest.
  if (unmatched.size >= MOST_UNMATCHED) {
    for (const old of [...unmatched.keys()].slice(0, MOST_UNMATCHED / 2)) unmatched.delete(old);
  }
  unmatched.set(key, value);
  return value;
}
