import { copyBytes } from '../memory/bytes';
import { Queue } from '../queue';

/** Bytes that come in chunks, and are used up from the front. */
export class Chunks extends Queue<Uint8Array> {
  /** How much of the first chunk is used. */
  offset = 0;

  advance(bytes: number): void {
    this.offset += bytes;
    if (this.offset < this.peek()!.length) return;
    this.shift();
    this.offset = 0;
  }

  /** Takes up to `length` bytes, and returns how many that was. */
  read(into: Uint8Array, offset: number, length: number): number {
    let count = 0;
    for (let chunk; count < length && (chunk = this.peek());) {
      const piece = Math.min(length - count, chunk.length - this.offset);
      copyBytes(into, offset + count, chunk, this.offset, piece);
      this.advance(piece);
      count += piece;
    }
    return count;
  }
}
