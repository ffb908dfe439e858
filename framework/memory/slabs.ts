import { roundUp } from '../platform/mapping';

/** A piece of the shared heap. */
export interface HeapRange {
  readonly address: number;
  readonly offset: number;
  readonly length: number;
  /** Gives it back, once no view can reach it. Call it once. */
  free(): void;
}

/** The memory behind `runtime.alloc`. All that it gives is zeroed. */
export interface Heap {
  /** The file that peers on this host map. */
  readonly fd: number;
  allocate(bytes: number): HeapRange;
  /** Whole pages in a mapping of their own, which `unshare` takes. */
  allocateMapping(bytes: number): HeapRange;
  /** Call it once for a range. */
  bufferOf(range: HeapRange, bytes: number): ArrayBuffer;
  sharesPage(range: HeapRange): boolean;
  /** Takes a mapping out of the heap, and leaves its views as ordinary zeroed memory until it is freed. */
  unshare(range: HeapRange): void;
  /** For a transport whose keys reach whole pages, and so could not expose a range that shares one. */
  stopSharingPages(): void;
  close(): void;
}

/** A range that is cut into pieces front to back, and freed with the last of them. No piece is given out twice. */
class Slab {
  used = 0;
  /** Its pieces, and its allocator for as long as that still cuts from it. */
  holders = 1;

  constructor(readonly range: HeapRange) {}

  drop(): void {
    if (--this.holders === 0) this.range.free();
  }
}

class Piece implements HeapRange {
  readonly address: number;
  readonly offset: number;

  constructor(
    private readonly slab: Slab,
    readonly length: number,
    private readonly onFree: ((piece: HeapRange) => void) | undefined,
  ) {
    this.address = slab.range.address + slab.used;
    this.offset = slab.range.offset + slab.used;
  }

  free(): void {
    this.onFree?.(this);
    this.slab.drop();
  }
}

/** Serves short ranges out of longer ones. */
export class SlabAllocator {
  private current: Slab | null = null;

  constructor(
    private readonly takeSlab: () => HeapRange,
    private readonly onFree?: (piece: HeapRange) => void,
  ) {}

  /** `bytes` must fit a slab. */
  allocate(bytes: number, alignment: number): HeapRange {
    const length = roundUp(bytes, alignment);
    let slab = this.current;
    if (slab === null || slab.used + length > slab.range.length) {
      const full = slab;
      this.current = slab = new Slab(this.takeSlab());
      full?.drop();
    }
    const piece = new Piece(slab, length, this.onFree);
    slab.used += length;
    slab.holders++;
    return piece;
  }
}
