import type { RemoteRegion } from '../../framework/contracts/transport';
import { libc } from '../../framework/platform/libc';
import { openMemoryFileAt, type FileLocation } from '../../framework/platform/memory-file';
import { readKey, type Allocation } from './keys';
import { startInMapping, type MappedAllocation, type PeerHeaps } from './peer-heaps';

export interface ShmRegion extends RemoteRegion {
  /** The owner's registration, and its address of the first byte. */
  readonly id: number;
  readonly address: number;
  readonly allocation: MappedAllocation;
  readonly mappedAt: number;
}

/** One peer's heap, of which this side maps the allocations that it is given keys to. */
export class PeerMemory {
  private heapId = 0;

  constructor(
    private readonly heaps: PeerHeaps,
    private readonly heapLocation: FileLocation,
    private readonly ownerHasClosed: () => boolean,
  ) {}

  get hasHeap(): boolean {
    return this.heapId !== 0;
  }

  /** Takes over the descriptor. */
  adoptHeap(fd: number): void {
    if (this.hasHeap) libc.close(fd);
    else this.heapId = this.heaps.add(fd);
  }

  attach(encodedKey: Uint8Array, address: number, length: number): ShmRegion {
    const key = readKey(encodedKey, address, length);
    const { ownerHasClosed } = this;
    // A window's owner need never call, nor even look up from its work.
    if (!this.hasHeap) this.adoptHeap(openMemoryFileAt(this.heapLocation, 'rankwire-heap'));
    const allocation = this.heaps.map(this.heapId, key);
    const { registration } = allocation;
    const start = startInMapping(key) + address - key.allocationAddress;
    const mapped = new Uint8Array(registration.buffer, start, length);
    return { id: key.id, address, allocation, mappedAt: registration.address + start, mapped, ownerHasClosed };
  }

  detach({ allocation }: ShmRegion): void {
    this.heaps.release(allocation);
  }

  /** Does nothing if the allocation cannot be mapped. */
  withMapping(wanted: Allocation, use: (address: number) => void): void {
    let allocation: MappedAllocation;
    try {
      allocation = this.heaps.map(this.heapId, wanted);
    } catch {
      return;
    }
    use(allocation.registration.address + startInMapping(wanted));
    this.heaps.release(allocation);
  }

  close(): void {
    if (this.hasHeap) this.heaps.remove(this.heapId);
  }
}
