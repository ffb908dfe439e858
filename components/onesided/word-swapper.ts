import { types } from 'node:util';
import { mapBlank } from '../../framework/platform/address-pool';
import { addressOf } from '../../framework/platform/block';
import { libc } from '../../framework/platform/libc';
import { WASM_PAGE_BYTES, WasmMemory } from '../../framework/platform/wasm-memory';

export const WORD_BYTES = 8;
/** The most that `map` takes. */
export const MAPPED_BYTES = WASM_PAGE_BYTES;
/** The first page is the caller's. A range is mapped after it, and may straddle one more. */
const [MAPPING_START, MAPPING_ROOM] = [WASM_PAGE_BYTES, MAPPED_BYTES + WASM_PAGE_BYTES];
const [MREMAP_MAYMOVE, MREMAP_FIXED] = [0x1, 0x2];

/**
 * A loop of 64-bit compare-and-swaps in WebAssembly, where each takes a fraction of the time of `Atomics.compareExchange`.
 * It reaches only its own memory, so the pages of a part are mapped there while it works on them.
 */
export class WordSwapper {
  readonly bytes: Uint8Array;
  /** Replaces the words `before` by those `after`, up to the first that has changed. Returns how many bytes it stored. */
  readonly swap: (part: number, before: number, after: number, length: number) => number;
  private readonly mappingAddress: number;
  private readonly pageBytes = libc.getpagesize();

  /** Throws where there is no WebAssembly. */
  constructor() {
    const memory = new WasmMemory(MAPPING_START + MAPPING_ROOM);
    this.bytes = new Uint8Array(memory.buffer);
    this.mappingAddress = addressOf(this.bytes) + MAPPING_START;
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- the build makes it
    this.swap = memory.instantiate<Pick<WordSwapper, 'swap'>>(require('./word-swapper.wasm')).swap;
  }

  /** Returns where the range lies in `bytes` until `unmap`, or null if its pages cannot be mapped twice. */
  map(part: Uint8Array, offset: number, length: number): number | null {
    if (types.isSharedArrayBuffer(part.buffer)) return null;
    const address = addressOf(part) + offset;
    const start = address % this.pageBytes;
    const size = start + length;
    // An old size of 0 makes a second mapping. It is moved in afterwards, since a refusal could leave a hole in `bytes`.
    const second = libc.mremap(address - start, 0, size, MREMAP_MAYMOVE, 0);
    if (second < 0) return null;
    const moved = libc.mremap(second, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, this.mappingAddress);
    if (moved >= 0) return MAPPING_START + start;
    libc.munmap(second, size);
    return null;
  }

  /** A mapping that stayed would keep a dead peer's whole heap. */
  unmap(): void {
    mapBlank(MAPPING_ROOM, this.mappingAddress);
  }
}
