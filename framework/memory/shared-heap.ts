import { RankwireError } from '../errors';
import { AddressPool, mapBlank } from '../platform/address-pool';
import { koffi } from '../platform/koffi';
import { checked, libc } from '../platform/libc';
import { createMemoryFile, mapFile, roundUp } from '../platform/mapping';
import { claimMapping } from '../platform/mapping-budget';
import { closeNow, closeWithThread } from '../platform/thread-end';
import { SlabAllocator, type Heap, type HeapRange } from './slabs';

const PUNCH_HOLE_KEEPING_SIZE = 0x3;
const CACHE_LINE = 64;
const SLAB_BYTES = 2 ** 20;
const MAX_IN_SHARED_PAGE = 2 * 1024;
const MIN_IN_OWN_MAPPING = 64 * 1024;

/**
 * Memory that peers on this host can map: one sparse file, so one descriptor serves any number of allocations.
 * Offsets are never reused, so an offset is an identity, and a peer's old mapping can never show newer data.
 */
export class SharedHeap implements Heap {
  private file = -1;
  private isClosed = false;
  private end = 0;
  private maySharePages = true;
  private readonly addresses = new AddressPool();
  private readonly mappings = new Set<HeapRange>();
  private readonly pages = new SlabAllocator(
    () => this.allocateMapping(SLAB_BYTES),
    (range) => this.punch(range),
  );
  private readonly lines = new SlabAllocator(() => this.allocatePages(1));

  get fd(): number {
    this.checkOpen();
    if (this.file < 0) {
      this.file = createMemoryFile('rankwire-heap', 0);
      closeWithThread(this.file);
    }
    return this.file;
  }

  /** Zeroed. A range shorter than a page shares its page with others; any other has its pages to itself. */
  allocate(bytes: number): HeapRange {
    this.checkOpen();
    if (bytes >= MIN_IN_OWN_MAPPING) return this.allocateMapping(bytes);
    if (bytes <= MAX_IN_SHARED_PAGE && this.maySharePages) return this.lines.allocate(bytes, CACHE_LINE);
    return this.allocatePages(bytes);
  }

  allocateMapping(bytes: number): HeapRange {
    const length = roundUp(bytes, libc.getpagesize());
    claimMapping();
    const offset = this.end;
    checked(libc.ftruncate(this.fd, offset + length), 'ftruncate');
    // Even if mapping fails, since the file cannot shrink.
    this.end += length;
    const address = mapFile(this.fd, offset, length, this.addresses.take(length));
    const free = () => {
      this.addresses.giveBack(address, length);
      this.forget(range);
    };
    const range = { address, offset, length, free };
    this.mappings.add(range);
    return range;
  }

  bufferOf({ address }: HeapRange, bytes: number): ArrayBuffer {
    return koffi.view(address, bytes);
  }

  sharesPage({ length }: HeapRange): boolean {
    return length < libc.getpagesize();
  }

  unshare(range: HeapRange): void {
    mapBlank(range.length, range.address);
    this.forget(range);
  }

  stopSharingPages(): void {
    this.maySharePages = false;
  }

  close(): void {
    for (const range of this.mappings) this.unshare(range);
    this.isClosed = true;
    if (this.file >= 0) closeNow(this.file);
  }

  private allocatePages(bytes: number): HeapRange {
    return this.pages.allocate(bytes, libc.getpagesize());
  }

  private forget(range: HeapRange): void {
    if (this.mappings.delete(range)) this.punch(range);
  }

  private punch({ offset, length }: HeapRange): void {
    if (!this.isClosed) libc.fallocate(this.file, PUNCH_HOLE_KEEPING_SIZE, offset, length);
  }

  /** After `close`, the file's number may be another file's. */
  private checkOpen(): void {
    if (this.isClosed) throw new RankwireError('CLOSED', 'the runtime is closed');
  }
}
