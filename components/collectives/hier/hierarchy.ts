import type { CollectiveGroup } from '../../../framework/contracts/algorithms';

/** A group's ranks by host. The lowest rank of each host is its leader. */
export class Hierarchy {
  /** This rank's host, and its ranks. */
  readonly host: number;
  readonly local: CollectiveGroup;
  /** Null on a rank that is no leader. A leader's rank in it is its host's number. */
  readonly leaders: CollectiveGroup | null;
  readonly isInRankOrder: boolean;

  /** `hosts` has the ranks of each, in the order of their leaders. */
  private constructor(
    group: CollectiveGroup,
    readonly hosts: readonly (readonly number[])[],
  ) {
    const leaders = hosts.map(([leader]) => leader);
    this.host = this.hostOf(group.rank);
    this.local = group.subgroup(`host${this.host}`, hosts[this.host]);
    this.leaders = this.local.rank === 0 ? group.subgroup('leaders', leaders) : null;
    this.isInRankOrder = hosts.flat().every((rank, place) => rank === place);
  }

  /** Null unless there are several hosts, and one of them has several ranks. */
  static of(group: CollectiveGroup): Hierarchy | null {
    if (group.size <= 2) return null;
    const hosts = new Map<string, number[]>();
    for (let rank = 0; rank < group.size; rank++) {
      const host = group.hostOf(rank);
      if (!hosts.has(host)) hosts.set(host, []);
      hosts.get(host)!.push(rank);
    }
    return hosts.size > 1 && hosts.size < group.size ? new Hierarchy(group, [...hosts.values()]) : null;
  }

  hostOf(rank: number): number {
    return this.hosts.findIndex((ranks) => ranks.includes(rank));
  }
}
