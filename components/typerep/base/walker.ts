import type { Kernel } from '../../../framework/contracts/typerep';
import type { Loop, Shape } from '../../../framework/datatype';
import { countOf, offsetOf, pieceAt, pieceOf, startOf, type Composite } from '../../../framework/datatype/pieces';
import { copyRun, lanesOf, type Lanes } from './lanes';

/** Moves any range of a shape's packed stream in one direction, by cutting it into whole pieces and two ragged ends. */
export class Walker {
  constructor(protected readonly packing: boolean) {}

  move(shape: Shape, data: Lanes, origin: number, position: number, packed: Lanes, at: number, length: number): void {
    if (shape.kind === 'run') return this.moveRun(data, origin + position, packed, at, length);
    const end = position + length;
    const streamAt = at - position;
    let first = pieceAt(shape, position);
    const last = pieceAt(shape, end);
    const firstStart = startOf(shape, first);
    if (position > firstStart || first === last) {
      const headEnd = first === last ? end : startOf(shape, first + 1);
      const headOrigin = origin + offsetOf(shape, first);
      this.move(pieceOf(shape, first), data, headOrigin, position - firstStart, packed, at, headEnd - position);
      if (first === last) return;
      first++;
    }
    if (first < last) this.movePieces(shape, data, origin, first, last, packed, streamAt + startOf(shape, first));
    const lastStart = startOf(shape, last);
    if (lastStart < end) {
      const tailOrigin = origin + offsetOf(shape, last);
      this.move(pieceOf(shape, last), data, tailOrigin, 0, packed, streamAt + lastStart, end - lastStart);
    }
  }

  /** Moves the whole pieces from `first` up to `end`. The first one is packed at `at`. */
  protected movePieces(
    shape: Composite,
    data: Lanes,
    origin: number,
    first: number,
    end: number,
    packed: Lanes,
    at: number,
  ): void {
    if (shape.kind !== 'sequence' && shape.body.kind === 'run') {
      // The innermost level of nearly every type, so it is worth a loop in which nothing is looked up.
      const { size } = shape.body;
      const offsets = shape.kind === 'gather' ? shape.offsets : null;
      const stride = shape.kind === 'loop' ? shape.stride : 0;
      for (let i = first; i < end; i++, at += size) {
        this.moveRun(data, origin + (offsets === null ? i * stride : offsets[i]), packed, at, size);
      }
      return;
    }
    for (let i = first; i < end; i++) {
      const piece = pieceOf(shape, i);
      const pieceOrigin = origin + offsetOf(shape, i);
      if (piece.kind === 'run') this.moveRun(data, pieceOrigin, packed, at, piece.size);
      else this.movePieces(piece, data, pieceOrigin, 0, countOf(piece), packed, at);
      at += piece.size;
    }
  }

  private moveRun(data: Lanes, dataAt: number, packed: Lanes, at: number, length: number): void {
    if (this.packing) copyRun(packed, at, data, dataAt, length);
    else copyRun(data, dataAt, packed, at, length);
  }
}

export class WalkingKernel implements Kernel {
  private readonly items: Loop;

  constructor(
    shape: Shape,
    extent: number,
    private readonly packer: Walker,
    private readonly unpacker: Walker,
  ) {
    // The row of items has no end of its own: each call's range says how far to go.
    this.items = { kind: 'loop', size: 0, count: 0, stride: extent, body: shape };
  }

  pack(data: Uint8Array, origin: number, position: number, packed: Uint8Array, packedAt: number, length: number): void {
    this.packer.move(this.items, lanesOf(data), origin, position, lanesOf(packed), packedAt, length);
  }

  unpack(
    data: Uint8Array,
    origin: number,
    position: number,
    packed: Uint8Array,
    packedAt: number,
    length: number,
  ): void {
    this.unpacker.move(this.items, lanesOf(data), origin, position, lanesOf(packed), packedAt, length);
  }
}
