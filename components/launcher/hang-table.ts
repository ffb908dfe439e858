import type { WaitReport } from '../../framework/contracts/launcher';
import { listRanks, nameRanks } from '../../framework/rank-list';

/** The calls that a rank is waiting in, or else a phrase for what it is doing. */
export type RankState = readonly WaitReport[] | string;

const HEADINGS = ['rank', 'call', 'communicator', 'peer', 'tag', 'age', 'where'];
const MOST_CALLS_SHOWN = 5;

const waitsOf = (state: RankState) => (typeof state === 'string' ? [] : state);

/** What every rank is waiting for, by rank, and why that may never end. */
export function formatHangTable(states: readonly RankState[]): string {
  const awaited = new WaitGraph(states);
  // Ranks that differ only in age share their rows.
  const alike = new Map<string, { ranks: number[]; cells: string[][] }>();
  for (const [rank, state] of states.entries()) {
    const cells = rowsOf(state, awaited);
    const key = JSON.stringify(cells.map((row) => (row.length > 1 ? row.with(4, '') : row)));
    if (!alike.has(key)) alike.set(key, { ranks: [], cells });
    alike.get(key)!.ranks.push(rank);
  }
  const rows = [...alike.values()].flatMap(({ ranks, cells }) =>
    cells.map((row, index) => [index === 0 ? listRanks(ranks) : '', ...row]),
  );
  return [...align([HEADINGS, ...rows]), ...awaited.conclusions()].join('\n');
}

function rowsOf(state: RankState, awaited: WaitGraph): string[][] {
  if (typeof state === 'string') return [[state]];
  if (state.length === 0) return [['waits in no call of rankwire']];
  const rows = state.slice(0, MOST_CALLS_SHOWN).map((wait) => {
    const { call, communicator, peer, tag, ageMs, site } = wait;
    const name = communicator === undefined ? '' : `world${communicator}`;
    const peers = peer === 'all' ? listRanks(awaited.peersOf(wait)) : (peer ?? '');
    return [call, name, peers, tag === -1 ? 'any' : (tag ?? ''), `${(ageMs / 1000).toFixed(1)} s`, site ?? ''].map(
      String,
    );
  });
  return state.length > MOST_CALLS_SHOWN ? [...rows, ['and more']] : rows;
}

/** A row's last cell may run on, so it widens no column. */
function align(rows: readonly string[][]): string[] {
  const widths = HEADINGS.map((_, column) =>
    rows.reduce((width, row) => (column < row.length - 1 ? Math.max(width, row[column].length) : width), 0),
  );
  return rows.map((row) => `  ${row.map((cell, column) => cell.padEnd(widths[column])).join('  ')}`.trimEnd());
}

/** Who waits for whom. A receive from any rank waits for nobody in particular. */
class WaitGraph {
  private readonly absentByCommunicator = new Map<string | undefined, number[]>();

  constructor(private readonly states: readonly RankState[]) {}

  /** A collective waits for the members that are not in one on its communicator. */
  peersOf({ peer, communicator, members }: WaitReport): readonly number[] {
    if (peer !== 'all') return typeof peer === 'number' ? [peer] : [];
    if (!this.absentByCommunicator.has(communicator)) {
      const isIn = (wait: WaitReport) => wait.peer === 'all' && wait.communicator === communicator;
      const absent = (members ?? [...this.states.keys()]).filter((rank) => !waitsOf(this.states[rank]).some(isIn));
      this.absentByCommunicator.set(communicator, absent);
    }
    return this.absentByCommunicator.get(communicator)!;
  }

  conclusions(): string[] {
    const cycle = this.findCycle();
    if (cycle) return [`cycle: rank ${[...cycle, cycle[0]].join(' waits for ')}`];
    const awaited = new Set([...this.states.keys()].flatMap((rank) => this.edgesFrom(rank)));
    const causes = [...awaited].filter((rank) => waitsOf(this.states[rank]).length === 0);
    return causes.length > 0 ? [`no cycle: the waits lead to ${nameRanks(causes)}`] : [];
  }

  private edgesFrom(rank: number): number[] {
    return waitsOf(this.states[rank]).flatMap((wait) => this.peersOf(wait));
  }

  /** Strikes out the ranks that wait for none of the rest. Any way through those that remain ends in a cycle. */
  private findCycle(): number[] | null {
    const edges = new Map([...this.states.keys()].map((rank) => [rank, this.edgesFrom(rank)]));
    const nextOf = (rank: number) => edges.get(rank)!.find((peer) => edges.has(peer));
    for (let before = Infinity; edges.size < before;) {
      before = edges.size;
      for (const rank of edges.keys()) if (nextOf(rank) === undefined) edges.delete(rank);
    }
    const way: number[] = [];
    let [rank]: Iterable<number | undefined> = edges.keys();
    if (rank === undefined) return null;
    while (!way.includes(rank)) {
      way.push(rank);
      rank = nextOf(rank)!;
    }
    return way.slice(way.indexOf(rank));
  }
}
