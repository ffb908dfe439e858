import { nameRanks } from '../../framework/rank-list';
import type { RankExit } from './rank-process';

/** Peers may notice a rank's death this much sooner than the launcher does. */
export const DETECTION_LAG_MS = 100;

export interface PeerLoss {
  readonly message: string;
  readonly trace: string;
}

/**
 * Finds the failure that caused the others. The first rank to exit need not be it: one that closes its runtime and then
 * tidies up outlives the peers that it has made fail. So what counts is who left the job first.
 */
export class Blame {
  private readonly leftAt = new Map<number, number>();
  private readonly failures: RankExit[] = [];
  /** The ranks that ended on an uncaught `PEER_LOST` that nobody has printed. */
  private readonly losses = new Map<number, PeerLoss>();

  get first(): RankExit | null {
    const key = ({ rank }: RankExit) => this.leftAt.get(rank) ?? Infinity;
    const inOrder = this.failures.toSorted((a, b) => key(a) - key(b));
    return inOrder.find(({ rank }) => !this.losses.has(rank)) ?? inOrder[0] ?? null;
  }

  /** A wrapper may run one program after another. */
  onJoin(rank: number): void {
    this.leftAt.delete(rank);
  }

  onLeave(rank: number, isAnnounced: boolean): void {
    if (!this.leftAt.has(rank)) this.leftAt.set(rank, performance.now() - (isAnnounced ? 0 : DETECTION_LAG_MS));
  }

  onPeerLoss(rank: number, loss: PeerLoss): void {
    this.losses.set(rank, loss);
  }

  onFailure(exit: RankExit): void {
    this.failures.push(exit);
  }

  /** The ranks that may yet turn out to be the cause, if they are still running. */
  suspects(): number[] {
    const { first } = this;
    const limit = (first && this.leftAt.get(first.rank)) ?? -Infinity;
    return [...this.leftAt].filter(([rank, at]) => at < limit && !this.losses.has(rank)).map(([rank]) => rank);
  }

  /** What is to be printed of the losses so far: a line for all, and a trace if no other failure explains them. */
  takeLosses(isExplained: boolean): string[] {
    const { first, losses } = this;
    const lines = [];
    const [shown] = first && losses.has(first.rank) ? [first.rank] : isExplained ? [] : losses.keys();
    if (shown !== undefined)
      lines.push(`rankwire: rank ${shown} did not catch this error:\n${losses.get(shown)!.trace}`);
    const others = [...losses.keys()].filter((rank) => rank !== shown);
    if (others.length > 0) {
      lines.push(`rankwire: ${nameRanks(others)} then failed with PEER_LOST: ${losses.get(others[0])!.message}`);
    }
    losses.clear();
    return lines;
  }
}
