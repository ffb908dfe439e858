import type { AtomicCall, Word } from '../../framework/contracts/onesided';
import type { Peer } from '../../framework/contracts/peers';
import type { Attachment, Rma } from '../../framework/contracts/rma';
import type { AtomicOperation } from '../../framework/contracts/transport';
import type { RankwireError } from '../../framework/errors';
import type { Epoch } from './epoch';
import { WindowOperation } from './operation';
import type { Atomic } from './wire';
import { toWord, widthOf } from './words';

/** An atomic that a NIC or another member applies. */
export interface RemoteAtomic extends Atomic {
  previous: bigint;
  start(): boolean;
  complete(error: RankwireError | null): void;
}

/** A program's own, as opposed to one that is relayed for a peer. */
export class WindowAtomic extends WindowOperation<Word> implements RemoteAtomic {
  readonly operation: AtomicOperation;
  readonly offset: number;
  readonly operand: Word;
  readonly expected: Word;
  previous = 0n;

  constructor(epoch: Epoch, peer: Peer, call: AtomicCall) {
    super(epoch, call.rank, peer);
    ({ operation: this.operation, offset: this.offset, operand: this.operand, expected: this.expected } = call);
  }

  complete(error: RankwireError | null): void {
    this.end(error, toWord(this.previous, widthOf(this.operand)));
  }

  describe(): string {
    return `${this.operation} at rank ${this.rank}, offset ${this.offset}`;
  }
}

/** Has the transport's own hardware apply an atomic. */
export function postToNic(rma: Rma, peer: Peer, { remote }: Attachment, atomic: RemoteAtomic): void {
  const width = widthOf(atomic.operand);
  rma.atomic(peer, {
    remote,
    remoteOffset: atomic.offset,
    operation: atomic.operation,
    width,
    operand: BigInt.asUintN(8 * width, BigInt(atomic.operand)),
    expected: BigInt.asUintN(8 * width, BigInt(atomic.expected)),
    previous: 0n,
    start: () => atomic.start(),
    complete(error) {
      atomic.previous = this.previous;
      atomic.complete(error);
    },
  });
}
