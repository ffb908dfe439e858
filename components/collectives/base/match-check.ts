import type { Group, Namespace, Peer } from '../../../framework/contracts/peers';
import { Notice } from './group';
import { ESTABLISHED_AT } from './planner';
import { signatureOf } from './signature';

/** A power of two, above the 1,024 calls that a rank can be ahead in a segment. Older calls go unchecked. */
export const HISTORY = 2048;
/** Ranks whose earlier calls differed unseen may wait in different places, so a query covers this many. */
const COMPARED_CALLS = 16;
const MAX_QUERIES = 64;

interface Query {
  /** Wrapped to 32 bits. */
  readonly index: number;
  readonly signature: number;
  /** How many places round the ring its first sender is. */
  readonly distance: number;
}

export interface MatchCheckOwner {
  readonly group: Group;
  /** A query has come, and `answer` is due. */
  onQuery(): void;
}

/**
 * Ranks in different calls may each wait for the other, with no message between them to show it. So a collective that
 * has waited long sends its signature round the ring of ranks, and each compares it with its own call of that index.
 */
export class MatchCheck {
  /** How many collectives this rank has called, and the signatures of the latest. */
  called = 0;
  history = new Int32Array(ESTABLISHED_AT);
  /** They are about collectives that this rank has yet to call. */
  queries: Query[] = [];
  owner: MatchCheckOwner | null = null;
  private lastSent = NaN;

  static of(namespace: Namespace, name: string): MatchCheck {
    return namespace.stateOf(MatchCheck, name, () => new MatchCheck());
  }

  static hear(this: void, peer: Peer, header: Int32Array, data: Uint8Array, offset: number, length: number): void {
    const [, index, signature, distance] = header;
    if (distance <= 0) throw new RangeError('not a query');
    const check = MatchCheck.of(peer.namespace, Buffer.from(data.subarray(offset, offset + length)).toString());
    if (check.queries.length < MAX_QUERIES) check.queries.push({ index, signature, distance });
    check.owner?.onQuery();
  }

  /** Gives the call its index. The one that establishes a group always comes here, and not by the short way. */
  record(signature: number): number {
    if (this.called === ESTABLISHED_AT) {
      const earlier = this.history;
      this.history = new Int32Array(HISTORY);
      this.history.set(earlier);
    }
    this.history[this.called & (HISTORY - 1)] = signature;
    return this.called++;
  }

  ask(index: number): void {
    const signature = this.signatureUpTo(index);
    if (signature !== null) this.pass({ index: index | 0, signature, distance: 0 });
  }

  /** Passes on the queries that match, and reports each other one with the rank that first sent it. */
  answer(onMismatch: (index: number, rank: number) => void): void {
    const { rank, size } = this.owner!.group;
    for (const query of this.queries.splice(0)) {
      const age = (this.called - query.index) | 0;
      if (age <= 0) this.queries.push(query);
      else if ((this.signatureUpTo(this.called - age) ?? query.signature) === query.signature) this.pass(query);
      else onMismatch(this.called - age, (rank + query.distance) % size);
    }
  }

  /** Of the latest calls up to that one. Null if they are forgotten. */
  private signatureUpTo(index: number): number | null {
    const first = Math.max(index + 1 - COMPARED_CALLS, 0);
    if (this.called - first > HISTORY) return null;
    return signatureOf(Array.from({ length: index + 1 - first }, (_, i) => this.history[(first + i) & (HISTORY - 1)]));
  }

  /** Downwards, as the first round of a barrier goes, so it seldom needs a new connection. */
  private pass({ index, signature, distance }: Query): void {
    const { group } = this.owner!;
    if (index === this.lastSent) return;
    this.lastSent = index;
    for (let step = 1; distance + step < group.size; step++) {
      const peer = reach(group, (group.rank - step + group.size) % group.size);
      if (peer) return peer.send(Notice.MatchCheck, index, signature, distance + step, Buffer.from(group.name));
    }
  }
}

function reach(group: Group, rank: number): Peer | null {
  try {
    const peer = group.peerAt(rank);
    return peer.lost ? null : peer;
  } catch {
    return null;
  }
}
