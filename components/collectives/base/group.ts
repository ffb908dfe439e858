import type { CollectiveGroup } from '../../../framework/contracts/algorithms';
import { FragmentKinds, type Group } from '../../../framework/contracts/peers';
import { RankwireError } from '../../../framework/errors';
import type { WaitPolicy } from '../../../framework/progress/policy';

/** The fragments that travel beside messaging. The first has no content: its arrival is what ends a sleep. */
export const Notice = {
  WakeUp: FragmentKinds.collectives,
  MatchCheck: FragmentKinds.collectives + 1,
  Revocation: FragmentKinds.collectives + 2,
} as const;

/** What components see of a group. */
export class GroupView implements CollectiveGroup {
  readonly rank: number;
  readonly size: number;
  isEstablished = false;

  constructor(
    readonly group: Group,
    readonly policy: WaitPolicy,
    /** The subgroups made from it, at any depth, which are freed with it. */
    private readonly children: Group[] = [],
  ) {
    this.rank = group.rank;
    this.size = group.size;
  }

  hostOf(rank: number): string {
    return this.group.namespace.hostOf(this.group.rankInNamespace(rank));
  }

  sharesMemory(): boolean {
    const host = this.hostOf(this.rank);
    for (let rank = 0; rank < this.size; rank++) {
      if (rank !== this.rank && (this.hostOf(rank) !== host || !this.isMapped(rank))) return false;
    }
    return true;
  }

  subgroup(name: string, ranks: readonly number[]): GroupView {
    const child = this.group.subgroup(`+${name}`, ranks.indexOf(this.rank), ranks.length, (rank) => ranks[rank]);
    this.children.push(child);
    return new GroupView(child, this.policy, this.children);
  }

  wake(rank: number): void {
    try {
      this.group.peerAt(rank).send(Notice.WakeUp, 0, 0, 0);
    } catch {
      // In a shortage the sleeper looks again by itself.
    }
  }

  free(): void {
    for (const { namespace, name } of this.children.splice(0)) namespace.free(name);
  }

  private isMapped(rank: number): boolean {
    try {
      return this.group.transportAt(rank).attributes.capabilities.includes('map');
    } catch (thrown) {
      if (thrown instanceof RankwireError && thrown.code === 'UNREACHABLE') return false;
      throw thrown;
    }
  }
}
