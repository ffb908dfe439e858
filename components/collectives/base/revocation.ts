import type { Group, Namespace, Peer } from '../../../framework/contracts/peers';
import { isShortage, RankwireError, type ErrorCode } from '../../../framework/errors';
import { Condition } from '../../../framework/progress/condition';
import { clock } from '../../../framework/progress/event-loop';
import type { Progress } from '../../../framework/progress/progress';
import { Notice } from './group';

/** The causes that other ranks report as they are; any other reaches them as the first. */
const SHARED_CODES: readonly ErrorCode[] = ['ABORTED', 'PEER_LOST', 'MISMATCH', 'UNREACHABLE'];
const INDEX_WORD = 2 ** 30;
const RETELL_MS = 100;

/**
 * The point from which a group's collectives fail. Notices of it travel beside messaging, not through it, because the
 * rank that must hear may be waiting for somebody else, or not waiting at all.
 */
export class Revocation {
  /** The first collective that fails. Earlier ones can still finish on every member. */
  index = Infinity;
  error: RankwireError | null = null;
  onChange: (() => void) | null = null;
  private readonly told = new Set<number>();

  static of(namespace: Namespace, name: string): Revocation {
    return namespace.stateOf(Revocation, name, () => new Revocation());
  }

  /** Handles a notice from a peer. */
  static hear(this: void, peer: Peer, header: Int32Array, data: Uint8Array, offset: number, length: number): void {
    const [, low, high, cause] = header;
    const code = SHARED_CODES[cause];
    const text = new TextDecoder().decode(data.slice(offset, offset + length));
    const [name, ...reason] = text.split('\n');
    const index = high * INDEX_WORD + low;
    const isIndex = low >= 0 && low < INDEX_WORD && high >= 0 && Number.isSafeInteger(index);
    if (code === undefined || !isIndex || reason.length === 0) throw new RangeError('not a revocation');
    const error = new RankwireError(code, `a collective failed on ${peer.label}: ${reason.join('\n')}`);
    Revocation.of(peer.namespace, name).revoke(index, error);
  }

  revoke(index: number, error: RankwireError): void {
    if (index >= this.index) return;
    this.index = index;
    this.error = error;
    this.told.clear();
    this.onChange?.();
  }

  tellAll(group: Group, progress: Progress): void {
    const tryAll = () => this.tell(group, Array<void>(group.size).keys());
    if (tryAll()) return;
    // The others may be waiting for this rank, so they are told when its shortage ends.
    let triedAt = clock();
    const haveHeard = () => {
      if (clock() - triedAt < RETELL_MS) return false;
      triedAt = clock();
      return tryAll();
    };
    new Condition('telling of a failed collective', haveHeard, progress);
  }

  /** False if a shortage on this side has left some of them untold. */
  tell(group: Group, ranks: Iterable<number>): boolean {
    const { index, told } = this;
    const { code, message } = this.error!;
    const cause = Math.max(SHARED_CODES.indexOf(code), 0);
    const notice = Buffer.from(`${group.name}\n${message}`);
    let isComplete = true;
    for (const rank of ranks) {
      if (rank === group.rank || told.has(rank) || group.namespace.closed) continue;
      try {
        const peer = group.peerAt(rank);
        const text = notice.subarray(0, peer.maxFragment);
        peer.send(Notice.Revocation, index % INDEX_WORD, Math.floor(index / INDEX_WORD), cause, text);
        told.add(rank);
      } catch (thrown) {
        // A rank that can never be reached is not waiting for this one.
        if (isShortage(thrown)) isComplete = false;
        else told.add(rank);
      }
    }
    return isComplete;
  }
}
