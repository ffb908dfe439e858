import { ANY_SOURCE, ANY_TAG, type Status } from '../../framework/contracts/messaging';
import { copyBytes, NO_BYTES } from '../../framework/memory/bytes';

/**
 * A receive that lasts only while its caller polls. It counts as the last in the queue without being in it, and takes
 * only a message that needs no more than a copy. Afterwards it is that message's status.
 */
export class InstantReceive implements Status {
  source = 0;
  tag = 0;
  /** -1 until it has taken a message. */
  bytes = -1;
  /** Cleared when any message is kept as unexpected, which a later one must not overtake. */
  isWaiting = false;
  inUse = false;
  private into: Uint8Array = NO_BYTES;

  open(source: number, tag: number, into: Uint8Array): void {
    this.source = source;
    this.tag = tag;
    this.bytes = -1;
    this.into = into;
    this.isWaiting = this.inUse = true;
  }

  take(source: number, tag: number, data: Uint8Array, offset: number, length: number): boolean {
    if (!this.isWaiting || length > this.into.length) return false;
    if ((this.source !== source && this.source !== ANY_SOURCE) || (this.tag !== tag && this.tag !== ANY_TAG))
      return false;
    copyBytes(this.into, 0, data, offset, length);
    this.source = source;
    this.tag = tag;
    this.bytes = length;
    this.isWaiting = false;
    return true;
  }

  close(): void {
    this.into = NO_BYTES;
    this.isWaiting = this.inUse = false;
  }
}
