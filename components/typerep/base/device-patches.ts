import type { Placement, Shape } from '../../../framework/datatype';
import { itemsOf, offsetOf, pieceAt, pieceOf, startOf, type Composite } from '../../../framework/datatype/pieces';

/** `height` rows: `pitch` apart in the buffer, and `packedPitch` apart in the packed stream. */
interface Rows {
  readonly height: number;
  readonly pitch: number;
  readonly packedPitch: number;
}

/** What one 2-D copy moves. Its first row lies at `offset` in the buffer, and `at` bytes into the packed range. */
export interface Patch extends Rows {
  readonly offset: number;
  readonly at: number;
  readonly width: number;
}

const ONE_ROW: Rows = { height: 1, pitch: 0, packedPitch: 0 };

/** A range of a packed stream. */
export interface Stretch {
  readonly position: number;
  length: number;
}

/** Covers stretches that are packed end to end with few patches, by making rows of the longest loop around each run. */
export function patchesOf(placement: Placement, stretches: readonly Stretch[], maxPitch: number): Patch[] {
  const patches: Patch[] = [];

  function coverRange(shape: Shape, offset: number, from: number, to: number, at: number): void {
    if (shape.kind === 'run') return addRun(offset + from, at, to - from, ONE_ROW);
    const coverPart = (index: number, start: number, end: number) => {
      const base = startOf(shape, index);
      coverRange(pieceOf(shape, index), offset + offsetOf(shape, index), start - base, end - base, at + start - from);
    };
    let first = pieceAt(shape, from);
    const last = pieceAt(shape, to);
    if (first === last) return coverPart(first, from, to);
    if (from > startOf(shape, first)) {
      coverPart(first, from, startOf(shape, first + 1));
      first++;
    }
    coverPieces(shape, first, last, offset, at - from, ONE_ROW);
    if (to > startOf(shape, last)) coverPart(last, startOf(shape, last), to);
  }

  /** The whole pieces from `first` up to `end`, in each of `rows`. `at` is where piece 0 would be packed. */
  function coverPieces(shape: Composite, first: number, end: number, offset: number, at: number, rows: Rows): void {
    if (shape.kind === 'loop' && end - first > rows.height && shape.stride > 0 && shape.stride <= maxPitch) {
      const taller = { height: end - first, pitch: shape.stride, packedPitch: shape.body.size };
      for (let row = 0; row < rows.height; row++) {
        const rowOffset = offset + row * rows.pitch + offsetOf(shape, first);
        coverWhole(shape.body, rowOffset, at + row * rows.packedPitch + startOf(shape, first), taller);
      }
      return;
    }
    for (let i = first; i < end; i++) {
      coverWhole(pieceOf(shape, i), offset + offsetOf(shape, i), at + startOf(shape, i), rows);
    }
  }

  function coverWhole(shape: Shape, offset: number, at: number, rows: Rows): void {
    if (shape.kind === 'run') addRun(offset, at, shape.size, rows);
    else coverPieces(shape, 0, pieceAt(shape, shape.size), offset, at, rows);
  }

  function addRun(offset: number, at: number, width: number, { height, pitch, packedPitch }: Rows): void {
    const patch = { offset, at, width, height, pitch, packedPitch };
    if (height === 1 || (pitch >= width && packedPitch <= maxPitch)) patches.push(patch);
    else splitIntoRuns(patch, patches);
  }

  const items = itemsOf(placement);
  let at = 0;
  for (const { position, length } of stretches) {
    coverRange(items, placement.origin, position, position + length, at);
    at += length;
  }
  return joinRows(patches, maxPitch);
}

/** Finds the rows that no loop describes, such as those of a peer's strided put, which arrives as a list of runs. */
function joinRows(patches: readonly Patch[], maxPitch: number): Patch[] {
  const joined: Patch[] = [];
  for (const next of patches) {
    const last = joined.at(-1);
    if (last?.width === next.width && next.height === 1) {
      const { offset, at, width, height } = last;
      const pitch = (next.offset - offset) / height;
      const packedPitch = (next.at - at) / height;
      const continues = height === 1 || (pitch === last.pitch && packedPitch === last.packedPitch);
      if (continues && Math.min(pitch, packedPitch) >= width && Math.max(pitch, packedPitch) <= maxPitch) {
        joined[joined.length - 1] = { offset, at, width, height: height + 1, pitch, packedPitch };
        continue;
      }
    }
    joined.push(next);
  }
  return joined;
}

export function splitIntoRuns({ offset, at, width, height, pitch, packedPitch }: Patch, runs: Patch[]): void {
  for (let row = 0; row < height; row++) {
    runs.push({ offset: offset + row * pitch, at: at + row * packedPitch, width, height: 1, pitch: 0, packedPitch: 0 });
  }
}
