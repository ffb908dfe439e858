import { Access } from '../../framework/contracts/mrcache';
import type { RemoteAccess } from '../../framework/contracts/transport';
import { isShortage, type RankwireError } from '../../framework/errors';
import { Block, roundUp } from '../../framework/platform';
import { SIZE_OF } from './abi';
import type { OfiRegistrar } from './registrar';

/** Why libfabric failed an operation. */
export interface Failure {
  readonly problem: string;
  /** If the cause is a limit on this side. */
  readonly shortage: RankwireError | null;
}

export interface SlotOwner {
  /** The slot's operation is over. */
  onCompletion(slot: Slot, length: number, failure: Failure | null): void;
}

/** A buffer for one operation, behind the scratch space that FI_CONTEXT and FI_CONTEXT2 lend to the provider. */
export class Slot {
  readonly address: number;
  readonly bytes: Uint8Array;
  readonly words: Int32Array;
  /** Set while the provider has the slot. */
  owner: SlotOwner | null = null;
  request: RemoteAccess | null = null;

  constructor(
    readonly pool: SlotPool,
    readonly context: number,
    readonly descriptor: number,
    chunk: Block,
  ) {
    this.address = context + SIZE_OF.fi_context2;
    const start = chunk.bytes.byteOffset + this.address - chunk.address;
    this.bytes = new Uint8Array(chunk.bytes.buffer, start, pool.slotBytes);
    this.words = new Int32Array(chunk.bytes.buffer, start, pool.slotBytes >> 2);
  }

  release(): void {
    this.owner = this.request = null;
    this.pool.free.push(this);
  }
}

const CACHE_LINE = 64;
const CHUNK_BYTES = 128 * 1024;

/** Slots of one size. It grows on demand, so that one stalled peer cannot starve the others; each peer's use is bounded. */
export class SlotPool {
  /** The last freed is the first reused, while it is still in the CPU's cache. */
  readonly free: Slot[] = [];
  /** Why `take` last gave nothing. */
  shortage: RankwireError | null = null;

  constructor(
    readonly slotBytes: number,
    private readonly registrar: OfiRegistrar,
    private readonly byContext: Map<number, Slot>,
  ) {}

  /** Null if no more memory can be pinned: slots in use will come back. */
  take(): Slot | null {
    try {
      if (this.free.length === 0) this.grow();
      return this.free.pop()!;
    } catch (error) {
      if (!isShortage(error)) throw error;
      this.shortage = error;
      return null;
    }
  }

  /** Throws if the pool cannot grow to this many free slots. */
  reserve(count: number): void {
    while (this.free.length < count) this.grow();
  }

  private grow(): void {
    const stride = roundUp(SIZE_OF.fi_context2 + this.slotBytes, CACHE_LINE);
    const length = Math.ceil(CHUNK_BYTES / stride) * stride;
    // Registering may keep whole pages out of a child process.
    const chunk = Block.allocatePages(length);
    const { address } = chunk;
    const { registrar } = this;
    const descriptor = registrar.registersLocally
      ? registrar.register({ address, length }, Access.LocalWrite).descriptor
      : 0;
    for (let context = address; context < address + length; context += stride) {
      const slot = new Slot(this, context, descriptor, chunk);
      this.byContext.set(context, slot);
      this.free.push(slot);
    }
  }
}
