import { MemoryKind } from '../../framework/contracts/memory';
import { Access, type MrCache, type MrCacheEntry } from '../../framework/contracts/mrcache';
import type { RemoteRegion, TransportHost, TransportRegistrar } from '../../framework/contracts/transport';
import { RankwireError } from '../../framework/errors';
import { NO_BYTES } from '../../framework/memory/bytes';
import { libc } from '../../framework/native/libc';
import { mapShared, unmap, type Mapping } from '../../framework/native/mapping';

const REMOTE_ACCESS = Access.RemoteRead | Access.RemoteWrite | Access.RemoteAtomic;
const KEY_BYTES = 24;

/** Nothing is pinned here. A key says where an allocation lies in its owner's heap, so only that memory can have one. */
export const heapRegistrar: TransportRegistrar = {
  costless: true,
  accepts: ({ kind, heapOffset }, access) =>
    (kind & MemoryKind.Host) !== 0 && (heapOffset >= 0 || !(access & REMOTE_ACCESS)),
  register({ heapOffset, allocationAddress, allocationLength }) {
    if (heapOffset < 0) return { key: NO_BYTES };
    const key = Buffer.allocUnsafe(KEY_BYTES);
    [heapOffset, allocationAddress, allocationLength].forEach((field, index) => key.writeDoubleLE(field, 8 * index));
    return { key };
  },
  deregister() {},
};

export interface MappedRegion extends RemoteRegion {
  readonly mapped: Uint8Array;
  readonly entry: MrCacheEntry<Mapping>;
}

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

  attach(heapId: number, key: Uint8Array, address: number, length: number): MappedRegion {
    const fields = Buffer.from(key);
    const [heapOffset, ownerAddress, size] = [0, 8, 16].map((at) =>
      key.length === KEY_BYTES ? fields.readDoubleLE(at) : NaN,
    );
    const start = address - ownerAddress;
    const wellFormed = [heapOffset, size, start, length].every((field) => Number.isSafeInteger(field) && field >= 0);
    if (!wellFormed || size === 0 || start + length > size || !this.files.has(heapId)) {
      throw new RankwireError('OUT_OF_BOUNDS', "transport shm: a key does not cover its range of the peer's heap");
    }
    // Set far apart, so that the cache does not take one heap's entry for a stale one of another.
    const cacheAddress = (heapId % 2 ** 12) * 2 ** 40 + heapOffset;
    const region = {
      kind: MemoryKind.UnregisteredHost,
      address: cacheAddress,
      length: size,
      bufferId: heapId,
      allocationAddress: cacheAddress,
      allocationLength: size,
      heapOffset,
    };
    const entry = this.mappings.acquire(region, Access.LocalWrite);
    const { buffer } = entry.registration;
    return { mapped: new Uint8Array(buffer, start, length), entry };
  }

  detach({ entry }: MappedRegion): void {
    this.mappings.release(entry);
  }
}
