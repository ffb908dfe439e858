import { MemoryKind, type Payload } from '../../framework/contracts/memory';
import { bufferGone, copyBytes, reaches } from '../../framework/memory/bytes';

/**
 * One outgoing message, gathered from several arrays. It has no region, so no peer or NIC ever reads those arrays:
 * only this thread does, and `release` can therefore give them back at any moment.
 */
export class Packet implements Payload {
  readonly kind = MemoryKind.UnregisteredHost;
  readonly bytes = null;
  readonly offset = 0;
  readonly size: number;
  /** Where each part starts, and then `size`. */
  private readonly starts = [0];

  constructor(private parts: readonly Uint8Array[] | null) {
    for (const part of parts!) this.starts.push(this.starts.at(-1)! + part.length);
    this.size = this.starts.at(-1)!;
  }

  /** Lets go of the arrays. A send that still needs them fails, and its receiver learns that. */
  release(): void {
    this.parts = null;
  }

  copy(bytes: Uint8Array = Buffer.allocUnsafeSlow(this.size)): Uint8Array {
    this.read(0, bytes, 0, this.size);
    return bytes;
  }

  checkIntact(): void {
    for (let index = 0; index < this.starts.length - 1; index++) this.partAt(index);
  }

  read(position: number, into: Uint8Array, intoOffset: number, length: number): void {
    const { starts } = this;
    const end = position + length;
    for (let index = this.indexAt(position); starts[index] < end; index++) {
      const from = Math.max(starts[index], position);
      const to = Math.min(starts[index + 1], end);
      copyBytes(into, intoOffset + from - position, this.partAt(index), from - starts[index], to - from);
    }
  }

  write(): never {
    throw new Error('a packet is only ever sent');
  }

  region(): null {
    return null;
  }

  finish(): void {}

  private partAt(index: number): Uint8Array {
    const part = this.parts?.[index];
    if (part === undefined || !reaches(part, this.starts[index + 1] - this.starts[index])) throw bufferGone();
    return part;
  }

  private indexAt(position: number): number {
    let [low, high] = [0, this.starts.length - 1];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (this.starts[middle] <= position) low = middle;
      else high = middle;
    }
    return low;
  }
}
