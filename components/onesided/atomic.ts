import type { AtomicCall, Word } from '../../framework/contracts/onesided';
import type { Peer } from '../../framework/contracts/peers';
import type { AtomicOperation } from '../../framework/contracts/transport';
import type { RankwireError } from '../../framework/errors';
import type { Epoch } from './epoch';
import { WindowOperation } from './operation';
import type { EmulatedAtomic } from './requester';
import { toWord, widthOf } from './words';

/** An atomic that a NIC or another member applies. */
export class WindowAtomic extends WindowOperation<Word> implements EmulatedAtomic {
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
