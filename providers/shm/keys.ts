import { MemoryKind, type MemoryRegion } from '../../framework/contracts/memory';
import { Access } from '../../framework/contracts/mrcache';
import type { Registration, TransportRegistrar } from '../../framework/contracts/transport';
import { RankwireError } from '../../framework/errors';
import { copyBytes } from '../../framework/memory/bytes';

const REMOTE_ACCESS = Access.RemoteRead | Access.RemoteWrite | Access.RemoteAtomic;

/** Where an allocation lies in its owner's heap. */
export type Allocation = Pick<MemoryRegion, 'heapOffset' | 'allocationAddress' | 'allocationLength'>;

export interface Key extends Allocation {
  readonly id: number;
}

interface ShmRegistration extends Registration {
  readonly id: number;
}

const fields = new Float64Array(4);
const fieldBytes = new Uint8Array(fields.buffer);

/** Nothing is pinned here: a key only says where memory lies. */
export class Keys implements TransportRegistrar<ShmRegistration> {
  readonly costless = true;
  private readonly live = new Map<number, MemoryRegion>();
  private lastId = 0;

  /** Peers reach only `runtime.alloc` memory, which they map. */
  accepts({ kind, heapOffset }: MemoryRegion, access: number): boolean {
    return (kind & MemoryKind.Host) !== 0 && (heapOffset >= 0 || !(access & REMOTE_ACCESS));
  }

  register(region: MemoryRegion): ShmRegistration {
    const id = ++this.lastId;
    this.live.set(id, region);
    fields[0] = id;
    fields[1] = region.heapOffset;
    fields[2] = region.allocationAddress;
    fields[3] = region.allocationLength;
    const key = new Uint8Array(fieldBytes.length);
    copyBytes(key, 0, fieldBytes, 0, key.length);
    return { id, key };
  }

  deregister({ id }: ShmRegistration): void {
    this.live.delete(id);
  }

  /** Whether the region is still registered, and holds the range. */
  holds(id: number, address: number, length: number): boolean {
    const region = this.live.get(id);
    return region !== undefined && isWithin(address - region.address, length, region.length);
  }
}

/** Throws unless the key is well formed and covers the range. */
export function readKey(key: Uint8Array, address: number, length: number): Key {
  if (key.length === fieldBytes.length) copyBytes(fieldBytes, 0, key, 0, key.length);
  else fields.fill(NaN);
  const decoded = { id: fields[0], heapOffset: fields[1], allocationAddress: fields[2], allocationLength: fields[3] };
  if (covers(decoded, address, length)) return decoded;
  throw new RankwireError('OUT_OF_BOUNDS', "transport shm: a key does not cover its range of the peer's memory");
}

export function covers(allocation: Allocation, address: number, length: number): boolean {
  const { heapOffset, allocationAddress, allocationLength } = allocation;
  return (
    Number.isSafeInteger(heapOffset) &&
    heapOffset >= 0 &&
    isWithin(address - allocationAddress, length, allocationLength)
  );
}

function isWithin(start: number, length: number, size: number): boolean {
  const areWhole = Number.isSafeInteger(start) && Number.isSafeInteger(length) && Number.isSafeInteger(size);
  return areWhole && start >= 0 && length > 0 && start + length <= size;
}
