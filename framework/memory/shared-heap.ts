import { totalmem } from 'node:os';
import { RankwireError } from '../errors';
import { checked, libc } from '../native/libc';
import { createMemoryFile, mapBlank, mapShared, roundUp, type Mapping } from '../native/mapping';

const PUNCH_HOLE_KEEPING_SIZE = 0x3;

export interface HeapRange {
  readonly address: number;
  readonly offset: number;
  readonly length: number;
}

/**
 * Memory that peers on this host can map: one sparse file, so one descriptor serves any number of allocations.
 * Offsets are never reused, so an offset is an identity, and a peer's old mapping can never show newer data.
 */
export class SharedHeap {
  private file = -1;
  private isClosed = false;
  private end = 0;
  private liveBytes = 0;
  /** Address ranges by size. They are reused but never unmapped, so that no forgotten view can fault. */
  private readonly spareAddresses = new Map<number, number[]>();

  get fd(): number {
    // Its number may be another file's by now.
    if (this.isClosed) throw new RankwireError('CLOSED', 'the runtime is closed');
    if (this.file < 0) this.file = createMemoryFile('rankwire-heap', 0);
    return this.file;
  }

  allocate(bytes: number): HeapRange & Mapping {
    const length = roundUp(bytes, libc.getpagesize());
    if (this.liveBytes + length > totalmem()) {
      throw new RankwireError(
        'RESOURCE_EXHAUSTED',
        `cannot allocate ${bytes} shared bytes: this host's memory is used up`,
      );
    }
    const offset = this.end;
    checked(libc.ftruncate(this.fd, offset + length), 'ftruncate');
    this.end += length;
    const reserved = sizeClass(length);
    const address = this.spareAddresses.get(reserved)?.pop() ?? mapBlank(reserved);
    const { buffer } = mapShared(this.fd, offset, bytes, address);
    this.liveBytes += length;
    return { address, offset, length, buffer };
  }

  release({ address, offset, length }: HeapRange): void {
    mapBlank(length, address);
    libc.fallocate(this.file, PUNCH_HOLE_KEEPING_SIZE, offset, length);
    this.liveBytes -= length;
  }

  /** Lets a later allocation have a released range's addresses. */
  recycle({ address, length }: HeapRange): void {
    mapBlank(length, address);
    const reserved = sizeClass(length);
    if (!this.spareAddresses.get(reserved)?.push(address)) this.spareAddresses.set(reserved, [address]);
  }

  close(): void {
    this.isClosed = true;
    if (this.file >= 0) libc.close(this.file);
  }
}

function sizeClass(length: number): number {
  return 2 ** Math.ceil(Math.log2(length));
}
