import type { Payload } from '../contracts/memory';

export interface Part {
  readonly start: number;
  readonly length: number;
}

/** Parts of another payload, end to end. The rest of it is neither read nor written. */
export class PartsPayload implements Payload {
  readonly size: number;
  readonly kind: number;
  readonly bytes = null;
  readonly offset = 0;

  constructor(
    private readonly whole: Payload,
    private readonly parts: readonly Part[],
  ) {
    this.size = parts.reduce((sum, { length }) => sum + length, 0);
    this.kind = whole.kind;
  }

  checkIntact(): void {
    this.whole.checkIntact();
  }

  read(position: number, into: Uint8Array, intoOffset: number, length: number): void {
    this.forEachPiece(position, length, (at, done, piece) => this.whole.read(at, into, intoOffset + done, piece));
  }

  write(position: number, from: Uint8Array, fromOffset: number, length: number): void {
    this.forEachPiece(position, length, (at, done, piece) => this.whole.write(at, from, fromOffset + done, piece));
  }

  region(): null {
    return null;
  }

  finish(): void {
    this.whole.finish();
  }

  private forEachPiece(position: number, length: number, copy: (at: number, done: number, piece: number) => void) {
    let partStart = 0;
    for (const part of this.parts) {
      const first = Math.max(position, partStart);
      const end = Math.min(position + length, partStart + part.length);
      if (end > first) copy(part.start + first - partStart, first - position, end - first);
      partStart += part.length;
    }
  }
}
