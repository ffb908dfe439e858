import type { BoundReduction, Reducer } from '../../../framework/contracts/collectives';
import { MemoryKind, type Payload } from '../../../framework/contracts/memory';
import { copyBytes } from '../../../framework/memory/bytes';
import { viewOf, type HostPayload } from '../../../framework/memory/host-payload';

/** Receives a message by reducing it straight out of the transport's fragments, so that it is never stored. */
export class ReducingPayload implements Payload {
  private reduced = 0;
  /** Made when the payload is used again, as in a loop of reductions. */
  private bound: BoundReduction | null = null;
  private uses = 0;
  /** The start of an element that a fragment's end cut in two. */
  private split: Uint8Array | null = null;

  constructor(
    private readonly reducer: Reducer,
    private readonly arrivesOnLeft: boolean,
    private readonly target: HostPayload,
    private readonly mine: HostPayload,
  ) {}

  get size(): number {
    return this.target.size;
  }

  get kind(): number {
    return MemoryKind.UnregisteredHost;
  }

  get bytes(): null {
    return null;
  }

  get offset(): number {
    return 0;
  }

  checkIntact(): void {
    this.target.checkIntact();
    this.mine.checkIntact();
  }

  read(): never {
    throw new TypeError('a reduction can only be received');
  }

  /** A transfer that changes protocol half-way starts again from the front, and no byte may count twice. */
  write(position: number, from: Uint8Array, fromOffset: number, length: number): void {
    this.checkIntact();
    if (this.bound !== null && this.reduced === 0 && length === this.size) {
      this.reduced = length;
      return this.bound(from, fromOffset);
    }
    const repeated = this.reduced - position;
    if (repeated < 0) throw new RangeError('a reduction must be written front to back');
    if (repeated < length) this.append(from, fromOffset + repeated, length - repeated);
  }

  region(): null {
    return null;
  }

  finish(): void {
    const isComplete = this.reduced === this.size;
    this.reduced = 0;
    if (this.bound === null && isComplete && ++this.uses === 2)
      this.bound = this.reducer.bind(viewOf(this.target), viewOf(this.mine), this.arrivesOnLeft);
  }

  private append(from: Uint8Array, fromOffset: number, length: number): void {
    const position = this.reduced;
    this.reduced += length;
    const { elementSize } = this.reducer;
    const head = Math.min((elementSize - (position % elementSize)) % elementSize, length);
    const tail = (length - head) % elementSize;
    const whole = length - head - tail;
    if (head > 0) this.writePart(position, from, fromOffset, head);
    if (whole > 0) this.combine(position + head, from, fromOffset + head, whole);
    if (tail > 0) this.writePart(position + head + whole, from, fromOffset + head + whole, tail);
  }

  private writePart(position: number, from: Uint8Array, fromOffset: number, length: number): void {
    const { elementSize } = this.reducer;
    const filled = position % elementSize;
    copyBytes((this.split ??= new Uint8Array(elementSize)), filled, from, fromOffset, length);
    if (filled + length === elementSize) this.combine(position - filled, this.split, 0, elementSize);
  }

  private combine(position: number, from: Uint8Array, fromOffset: number, length: number): void {
    const { reducer } = this;
    const target = this.target.bytes;
    const targetOffset = this.target.offset + position;
    const mine = this.mine.bytes;
    const mineOffset = this.mine.offset + position;
    if (this.arrivesOnLeft) reducer.combine(target, targetOffset, from, fromOffset, mine, mineOffset, length);
    else reducer.combine(target, targetOffset, mine, mineOffset, from, fromOffset, length);
  }
}
