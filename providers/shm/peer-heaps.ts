import { MemoryKind } from '../../framework/contracts/memory';
import { Access, type MrCache, type MrCacheEntry } from '../../framework/contracts/mrcache';
import type { TransportHost } from '../../framework/contracts/transport';
import { RankwireError } from '../../framework/errors';
import { libc } from '../../framework/native/libc';
import { mapShared, unmap, type Mapping } from '../../framework/native/mapping';
import type { Allocation } from './keys';

export type MappedAllocation = MrCacheEntry<Mapping>;

/** Maps allocations of peers' heaps, through the MR cache. To the cache, one heap is one buffer. */
export class PeerHeaps {
  private readonly files = new Map<number, number>();
  private readonly mappings: MrCache<Mapping>;
  private lastHeapId = 0;

  constructor(host: TransportHost) {
    this.mappings = host.createCache({
      register: ({ bufferId, heapOffset, length }) => mapShared(this.files.get(bufferId)!, heapOffset, length),
      deregister: unmap,
    });
  }

  /** Takes over the descriptor, and returns the heap's id. */
  add(fd: number): number {
    this.files.set(++this.lastHeapId, fd);
    return this.lastHeapId;
  }

  remove(heapId: number): void {
    this.mappings.invalidate(heapId);
    libc.close(this.files.get(heapId)!);
    this.files.delete(heapId);
  }

  map(heapId: number, { heapOffset, allocationLength }: Allocation): MappedAllocation {
    if (!this.files.has(heapId)) throw new RankwireError('UNREACHABLE', "transport shm: the peer's heap is not open");
    // Set far apart, so that the cache does not take one heap's entry for a stale one of another.
    const cacheAddress = (heapId % 2 ** 12) * 2 ** 40 + heapOffset;
    const region = {
      kind: MemoryKind.UnregisteredHost,
      address: cacheAddress,
      length: allocationLength,
      bufferId: heapId,
      allocationAddress: cacheAddress,
      allocationLength,
      heapOffset,
    };
    return this.mappings.acquire(region, Access.LocalWrite);
  }

  release(allocation: MappedAllocation): void {
    this.mappings.release(allocation);
  }
}
