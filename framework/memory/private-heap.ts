import { RankwireError } from '../errors';
import { needsLinux } from '../platform/koffi';
import type { Heap, HeapRange } from './slabs';

/** Stands for every address on the portable way, where no transport has a use for one. */
export const NOMINAL_ADDRESS = 4096;

/** What `runtime.alloc` draws on where nothing can be mapped: ordinary buffers, which the collector frees. */
export class PrivateHeap implements Heap {
  private readonly buffers = new WeakMap<HeapRange, WeakRef<ArrayBuffer>>();
  private readonly ranges = new Set<HeapRange>();
  private end = 0;

  get fd(): number {
    throw needsLinux();
  }

  allocate(length: number): HeapRange {
    const range = { address: NOMINAL_ADDRESS, offset: this.end, length, free: () => void this.ranges.delete(range) };
    this.end += length;
    return range;
  }

  allocateMapping(length: number): HeapRange {
    return this.allocate(length);
  }

  bufferOf(range: HeapRange, bytes: number): ArrayBuffer {
    try {
      const buffer = new ArrayBuffer(bytes);
      this.buffers.set(range, new WeakRef(buffer));
      this.ranges.add(range);
      return buffer;
    } catch (cause) {
      throw new RankwireError('RESOURCE_EXHAUSTED', `cannot allocate ${bytes} bytes: memory is used up`, { cause });
    }
  }

  sharesPage(): boolean {
    return false;
  }

  unshare(range: HeapRange): void {
    const buffer = this.buffers.get(range)?.deref();
    if (buffer?.byteLength) new Uint8Array(buffer).fill(0);
    this.ranges.delete(range);
  }

  stopSharingPages(): void {}

  close(): void {
    for (const range of this.ranges) this.unshare(range);
  }
}
