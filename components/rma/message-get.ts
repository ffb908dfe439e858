import type { Payload } from '../../framework/contracts/memory';
import type { RmaCallback, RmaRequest } from '../../framework/contracts/rma';
import { asRankwireError, type RankwireError } from '../../framework/errors';
import type { Descriptor } from './descriptor';

/** Gets the aligned middle of a message. The bytes on either side of it came with the descriptor. */
export class MessageGet implements RmaRequest {
  readonly direction = 'get';
  readonly ownerWaits = true;
  readonly position: number;
  readonly offset: number;
  readonly length: number;

  constructor(
    readonly payload: Payload,
    private readonly from: Descriptor,
    private readonly total: number,
    private readonly callback: RmaCallback,
  ) {
    this.position = this.offset = Math.min(from.head.length, total);
    this.length = Math.min(from.length - from.tail.length, total) - this.offset;
  }

  start(): boolean {
    const error = this.writeEdge(0, this.from.head, this.offset);
    if (error === null && this.length > 0) return true;
    this.done(error);
    return false;
  }

  done(error: RankwireError | null): void {
    const end = this.offset + this.length;
    this.callback(error ?? this.writeEdge(end, this.from.tail, this.total - end));
  }

  private writeEdge(position: number, edge: Uint8Array, length: number): RankwireError | null {
    try {
      if (length > 0) this.payload.write(position, edge, 0, length);
      return null;
    } catch (thrown) {
      return asRankwireError(thrown, 'TRANSFER_FAILED', 'rma');
    }
  }
}
