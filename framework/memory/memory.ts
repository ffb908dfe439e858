import { totalmem } from 'node:os';
import { defineService, type Token } from '../contracts/component';
import { MemoryKind, type MemoryRegion } from '../contracts/memory';
import type { Counter } from '../counters';
import { RankwireError } from '../errors';
import { addressOf } from '../platform/block';
import { IS_NATIVE } from '../platform/support';
import { bufferGone, canChangeLength } from './bytes';
import { NOMINAL_ADDRESS, PrivateHeap } from './private-heap';
import { SharedHeap } from './shared-heap';
import type { Heap, HeapRange } from './slabs';

interface Identity {
  kind: number;
  readonly bufferId: number;
  readonly address: number;
  readonly heapOffset: number;
  readonly sharesPage: boolean;
  isWatched: boolean;
}

interface Allocation {
  readonly range: HeapRange;
  holders: number;
}

/** Gives buffers their identities without keeping them alive, and owns the memory behind `runtime.alloc`. */
export class Memory {
  readonly heap: Heap = IS_NATIVE ? new SharedHeap() : new PrivateHeap();
  private readonly identities = new WeakMap<ArrayBufferLike, Identity>();
  private readonly allocations = new Map<number, Allocation>();
  private readonly collected = new FinalizationRegistry<number>((bufferId) => this.retire(bufferId));
  private readonly unviewed = new FinalizationRegistry<HeapRange>((range) => range.free());
  private readonly listeners = new Set<(bufferId: number) => void>();
  private lastBufferId = 0;
  private hostBytes = 0;

  constructor(private readonly allocatedBytes: Counter) {}

  /** For memory that is identified elsewhere, such as a device's, so that all ids come from one series. */
  newBufferId(): number {
    return ++this.lastBufferId;
  }

  /** `listener` hears of each buffer that is freed or collected. */
  onRetired(listener: (bufferId: number) => void): void {
    this.listeners.add(listener);
  }

  retire(bufferId: number): void {
    this.release(bufferId)?.free();
  }

  describe(bytes: Uint8Array, offset: number, length: number): MemoryRegion {
    'no inline';
    const { buffer } = bytes;
    const identity =
      this.identities.get(buffer) ??
      this.identify(buffer, IS_NATIVE ? addressOf(bytes) - bytes.byteOffset : NOMINAL_ADDRESS);
    if (!identity.isWatched && this.listeners.size > 0) this.watch(buffer, identity);
    // Its address may be another allocation's by now.
    if (identity.heapOffset >= 0 && !this.allocations.has(identity.bufferId)) throw bufferGone();
    return {
      kind: identity.kind,
      address: identity.address + bytes.byteOffset + offset,
      length,
      bufferId: identity.bufferId,
      allocationAddress: identity.address,
      allocationLength: buffer.byteLength,
      heapOffset: identity.heapOffset,
      sharesPage: identity.sharesPage,
    };
  }

  isAllocated(buffer: ArrayBufferLike): boolean {
    return this.allocations.size > 0 && (this.identities.get(buffer)?.heapOffset ?? -1) >= 0;
  }

  /** An accelerator has pinned this allocation, until it is freed. */
  markRegistered(buffer: ArrayBufferLike): void {
    this.identities.get(buffer)!.kind = MemoryKind.RegisteredHost;
  }

  /** Zeroed, and aligned to a cache line at least. */
  allocate(bytes: number): Uint8Array {
    this.checkRoom(bytes);
    return bytes === 0 ? new Uint8Array(0) : this.adopt(this.heap.allocate(bytes), bytes);
  }

  /** Zeroed and page-aligned; no other allocation shares its pages. */
  allocateDiscardable(bytes: number): Uint8Array {
    this.checkRoom(bytes);
    return bytes === 0 ? new Uint8Array(0) : this.adopt(this.heap.allocateMapping(bytes), bytes);
  }

  /** Detaches every view of the allocation. Freeing twice is harmless. Returns false if `buffer` is not from `allocate`. */
  free(buffer: ArrayBufferLike): boolean {
    const identity = this.identities.get(buffer);
    if (!identity || identity.heapOffset < 0) return buffer.byteLength === 0 && !canChangeLength(buffer);
    if (this.allocations.get(identity.bufferId)?.holders) {
      throw new RankwireError(
        'INVALID_ARGUMENT',
        'cannot free memory that an open window or a pending operation is using',
      );
    }
    detach(buffer as ArrayBuffer);
    this.retire(identity.bufferId);
    return true;
  }

  /**
   * Like `free`, for what `allocateDiscardable` gave, but leaves the views as ordinary zeroed memory, and an allocation
   * in use to the collector. The first detach in a process slows all of its typed arrays by a quarter, so only the
   * program's own `free` does one.
   */
  discard(buffer: ArrayBufferLike): void {
    const bufferId = this.identities.get(buffer)?.bufferId ?? 0;
    if (this.allocations.get(bufferId)?.holders !== 0) return;
    this.identities.delete(buffer);
    const range = this.release(bufferId)!;
    this.heap.unshare(range);
    this.unviewed.register(buffer, range);
  }

  /** Between `hold` and `drop`, a device or a peer may be accessing the region, so `free` refuses it. */
  hold(region: MemoryRegion): void {
    if (region.heapOffset >= 0) this.changeHolders(region, 1);
  }

  drop(region: MemoryRegion): void {
    if (region.heapOffset >= 0) this.changeHolders(region, -1);
  }

  close(): void {
    this.listeners.clear();
    for (const bufferId of this.allocations.keys()) this.release(bufferId);
    this.heap.close();
  }

  private checkRoom(bytes: number): void {
    if (this.allocatedBytes.value + bytes <= (this.hostBytes ||= totalmem())) return;
    throw new RankwireError(
      'RESOURCE_EXHAUSTED',
      `cannot allocate ${bytes} shared bytes: this host's memory is used up`,
    );
  }

  private adopt(range: HeapRange, bytes: number): Uint8Array {
    const buffer = this.heap.bufferOf(range, bytes);
    const { bufferId } = this.identify(buffer, range.address, range.offset, this.heap.sharesPage(range));
    this.allocations.set(bufferId, { range, holders: 0 });
    this.allocatedBytes.value += range.length;
    return new Uint8Array(buffer);
  }

  private release(bufferId: number): HeapRange | undefined {
    for (const listener of this.listeners) listener(bufferId);
    const range = this.allocations.get(bufferId)?.range;
    if (!range) return undefined;
    this.allocations.delete(bufferId);
    this.allocatedBytes.value -= range.length;
    return range;
  }

  private changeHolders({ bufferId }: MemoryRegion, change: number): void {
    const allocation = this.allocations.get(bufferId);
    if (allocation) allocation.holders += change;
  }

  private identify(buffer: ArrayBufferLike, address: number, heapOffset = -1, sharesPage = false): Identity {
    const kind = MemoryKind.UnregisteredHost;
    // A resizable buffer keeps its identity and address through a shrink that takes its pages away.
    if (canChangeLength(buffer) || buffer.byteLength === 0 || address <= 0)
      return { kind, bufferId: 0, address, heapOffset, sharesPage, isWatched: true };
    const identity = { kind, bufferId: this.newBufferId(), address, heapOffset, sharesPage, isWatched: false };
    this.identities.set(buffer, identity);
    if (heapOffset >= 0) this.watch(buffer, identity);
    return identity;
  }

  /** Only when somebody cares: V8 keeps a watch in its old generation, and one for each message brings on full collections. */
  private watch(buffer: ArrayBufferLike, identity: Identity): void {
    identity.isWatched = true;
    this.collected.register(buffer, identity.bufferId);
  }
}

/** A byte stream is the one way in Node 20 to detach a buffer of foreign memory. */
function detach(buffer: ArrayBuffer): void {
  if (buffer.byteLength === 0) return;
  new ReadableStream({ type: 'bytes', start: (controller) => controller.enqueue(new Uint8Array(buffer)) });
}

export const MEMORY: Token<Memory> = 'memory';

export const memoryService = defineService({
  token: MEMORY,
  create: ({ counters }) => new Memory(counters.counter('shared_bytes')),
});
