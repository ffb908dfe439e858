import type { RemoteRegion } from '../../framework/contracts/transport';
import { RankwireError } from '../../framework/errors';
import { copyMemory } from '../../framework/memory/bytes';
import { libc } from '../../framework/platform/libc';
import { openMemoryFileAt, type FileLocation } from '../../framework/platform/memory-file';
import { readKey, type Allocation } from './keys';
import { startInMapping, type MappedAllocation, type PeerHeaps } from './peer-heaps';
import type { PeerProcess } from './peer-process';

export interface ShmRegion extends RemoteRegion {
  /** The owner's registration, and its address of the first byte. */
  readonly id: number;
  readonly address: number;
  /** Null for ordinary memory, which is not mapped. */
  readonly allocation: MappedAllocation | null;
  readonly mappedAt: number;
}

const CLOSED_TO_US = new RankwireError('UNAVAILABLE', 'the kernel does not allow process_vm_readv on it');

/** The two ways into one peer's memory: its heap can be mapped, and the kernel can copy the rest. */
export class PeerMemory {
  private heapId = 0;

  constructor(
    readonly process: PeerProcess,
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
    if (key.heapOffset < 0) {
      if (!this.process.isOpen) throw CLOSED_TO_US;
      return { id: key.id, address, allocation: null, mappedAt: 0, mapped: undefined, ownerHasClosed };
    }
    // A window's owner need never call, nor even look up from its work.
    if (!this.hasHeap) this.adoptHeap(openMemoryFileAt(this.heapLocation, 'rankwire-heap'));
    const allocation = this.heaps.map(this.heapId, key);
    const { registration } = allocation;
    const start = startInMapping(key) + address - key.allocationAddress;
    const mapped = new Uint8Array(registration.buffer, start, length);
    return { id: key.id, address, allocation, mappedAt: registration.address + start, mapped, ownerHasClosed };
  }

  detach({ allocation }: ShmRegion): void {
    if (allocation) this.heaps.release(allocation);
  }

  read(target: number, from: ShmRegion, offset: number, length: number): boolean {
    if (!from.mapped) return this.process.read(target, from.address + offset, length);
    copyMemory(target, from.mappedAt + offset, length);
    return true;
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
