import { createHash } from 'node:crypto';
import type { Group, Namespace, OpenTransport, Peer } from '../contracts/peers';

/** A name travels in one fragment, so a longer one gives way to its digest. */
const MAX_NAME_LENGTH = 256;

/** A group that keeps no list of members, only the way to find each. */
export class SparseGroup implements Group {
  private blockable = false;

  constructor(
    readonly name: string,
    readonly rank: number,
    readonly size: number,
    readonly namespace: Namespace,
    readonly peerAt: (rank: number) => Peer,
    readonly transportAt: (rank: number) => OpenTransport,
    readonly rankInNamespace = (rank: number) => rank,
  ) {}

  subgroup(suffix: string, rank: number, size: number, rankInParent: (rank: number) => number): Group {
    return new SparseGroup(
      this.childName(suffix),
      rank,
      size,
      this.namespace,
      (member) => this.peerAt(rankInParent(member)),
      (member) => this.transportAt(rankInParent(member)),
      (member) => this.rankInNamespace(rankInParent(member)),
    );
  }

  /** It shares this one's lookups, so a copy of a copy is no slower, and keeps none of its ancestors alive. */
  twin(suffix: string): Group {
    const { rank, size, namespace, peerAt, transportAt, rankInNamespace } = this;
    return new SparseGroup(this.childName(suffix), rank, size, namespace, peerAt, transportAt, rankInNamespace);
  }

  checkBlockable(): void {
    if (this.blockable) return;
    if (this.namespace.mayNeedEventLoop)
      for (let rank = 0; rank < this.size; rank++) this.peerAt(rank).checkBlockable();
    this.blockable = true;
  }

  private childName(suffix: string): string {
    const path = `${this.name}/${suffix}`;
    return path.length > MAX_NAME_LENGTH ? createHash('sha256').update(path).digest('hex') : path;
  }
}
