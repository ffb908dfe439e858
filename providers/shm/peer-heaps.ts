import { MemoryKind } from '../../framework/contracts/memory';
import { Access, type MrCache, type MrCacheEntry } from '../../framework/contracts/mrcache';
import type { TransportHost } from '../../framework/contracts/transport';
import { RankwireError } from '../../framework/errors';
import { libc } from '../../framework/platform/libc';
import { mapShared, roundUp, unmap, type Mapping } from '../../framework/platform/mapping';
import { claimMapping } from '../../framework/platform/mapping-budget';
import { closeNow, closeWithThread } from '../../framework/platform/thread-end';
import type { Allocation } from './keys';

/** The pages that hold an allocation. */
export type MappedAllocation = MrCacheEntry<Mapping>;

let pageBytes = 0;

/** Where an allocation starts in its mapping: a short one can lie anywhere in its page. */
export function startInMapping({ heapOffset }: Allocation): number {
  return heapOffset % (pageBytes ||= libc.getpagesize());
}

/** Maps allocations of peers' heaps, through the MR cache. To the cache, one heap is one buffer. */
export class PeerHeaps {
  private readonly files = new Map<number, number>();
  private readonly mappings: MrCache<Mapping>;
  private lastHeapId = 0;

  constructor(host: TransportHost) {
    this.mappings = host.createCache({
      register: ({ bufferId, heapOffset, length }) => {
        claimMapping();
        return mapShared(this.files.get(bufferId)!, heapOffset, length);
      },
      deregister: unmap,
    });
  }

  /** Takes over the descriptor, and returns the heap's id. */
  add(fd: number): number {
    closeWithThread(fd);
    this.files.set(++this.lastHeapId, fd);
    return this.lastHeapId;
  }

  remove(heapId: number): void {
    this.mappings.invalidate(heapId);
    closeNow(this.files.get(heapId)!);
    this.files.delete(heapId);
  }

  map(heapId: number, allocation: Allocation): MappedAllocation {
    if (!this.files.has(heapId)) throw new RankwireError('UNREACHABLE', "transport shm: the peer's heap is not open");
    const start = startInMapping(allocation);
    const heapOffset = allocation.heapOffset - start;
    const allocationLength = roundUp(start + allocation.allocationLength, pageBytes);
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
