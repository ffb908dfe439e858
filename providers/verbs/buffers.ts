import { Access } from '../../framework/contracts/mrcache';
import { HEADER_BYTES } from '../../framework/contracts/transport';
import { Block, roundUp } from '../../framework/platform';
import { clock } from '../../framework/progress/event-loop';
import type { VerbsRegistrar } from './registrar';

export const SEND_BUFFERS_PER_SLAB = 16;
const CACHE_LINE = 64;
const GROWTH_RETRY_MS = 100;

/** Room for a header and a fragment, or for the result of an atomic. */
export interface FragmentBuffer {
  readonly address: number;
  readonly lkey: number;
  readonly bytes: Uint8Array;
  readonly view: DataView;
}

export function bufferBytes(maxFragment: number): number {
  return roundUp(HEADER_BYTES + maxFragment, CACHE_LINE);
}

/** Registered buffers of one size. They grow in number on demand, so that a stalled peer cannot hold them all. */
export class BufferPool {
  private readonly free: FragmentBuffer[] = [];
  /** Keeps the memory alive for as long as it is registered. */
  private readonly slabs: Block[] = [];
  private nextGrowth = 0;

  constructor(
    private readonly registrar: VerbsRegistrar,
    readonly maxFragment: number,
    initialCount: number,
  ) {
    this.grow(initialCount);
  }

  /** Undefined if all are in use and no more memory can be locked. */
  take(): FragmentBuffer | undefined {
    if (this.free.length === 0 && clock() >= this.nextGrowth) {
      try {
        this.grow(SEND_BUFFERS_PER_SLAB);
      } catch {
        this.nextGrowth = clock() + GROWTH_RETRY_MS;
      }
    }
    return this.free.pop();
  }

  giveBack(buffer: FragmentBuffer): void {
    this.free.push(buffer);
  }

  private grow(count: number): void {
    const size = bufferBytes(this.maxFragment);
    const slab = Block.allocatePages(count * size);
    const { lkey } = this.registrar.register({ address: slab.address, length: count * size }, Access.LocalWrite);
    this.slabs.push(slab);
    for (let at = 0; at < count * size; at += size) {
      const bytes = slab.bytes.subarray(at, at + size);
      const view = new DataView(bytes.buffer, bytes.byteOffset, size);
      this.free.push({ address: slab.address + at, lkey, bytes, view });
    }
  }
}
