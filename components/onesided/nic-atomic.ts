import type { Peer } from '../../framework/contracts/peers';
import type { Attachment, Rma } from '../../framework/contracts/rma';
import type { EmulatedAtomic } from './requester';
import { widthOf } from './words';

/** Has the transport's own hardware apply an atomic. */
export function postToNic(rma: Rma, peer: Peer, { remote }: Attachment, atomic: EmulatedAtomic): void {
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
