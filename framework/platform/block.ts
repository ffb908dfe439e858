import { koffi } from './koffi';
import { libc, shortageBy } from './libc';
import { roundUp } from './mapping';

const WORD = 2 ** 32;

/** Stays valid for as long as the view's buffer is alive and attached. An empty view gives 0. */
export function addressOf(view: ArrayBufferView): number {
  return Number(koffi.address(view));
}

/** The pointer or size, below 2^53, that C keeps at `address`. */
export function readPointer(address: number): number {
  return Number(koffi.decode(address, 'uintptr_t'));
}

export function readUint32(address: number): number {
  return koffi.decode(address, 'uint32_t');
}

/** Follows the `char *` that C keeps at `address`. */
export function readString(address: number): string {
  return koffi.decode(address, 'str');
}

function allocateBuffer(length: number): ArrayBuffer {
  try {
    return new ArrayBuffer(length);
  } catch {
    throw shortageBy('ENOMEM', `allocating ${length} bytes`)!;
  }
}

/** Memory that C code reads and writes, such as a struct or an array of them. Fields are little-endian. */
export class Block {
  readonly bytes: Uint8Array;
  readonly view: DataView;

  private constructor(
    readonly address: number,
    buffer: ArrayBuffer,
    offset: number,
    length: number,
  ) {
    this.bytes = new Uint8Array(buffer, offset, length);
    this.view = new DataView(buffer, offset, length);
  }

  /** Zeroed memory that lives as long as the block: keep it while C holds its address. */
  static allocate(length: number, alignment = 8): Block {
    const buffer = allocateBuffer(length + alignment);
    const start = addressOf(new Uint8Array(buffer));
    const padding = (alignment - (start % alignment)) % alignment;
    return new Block(start + padding, buffer, padding, length);
  }

  /** At least `length` zeroed bytes in pages of their own, so that registering them exposes nothing else. */
  static allocatePages(length: number): Block {
    const page = libc.getpagesize();
    return Block.allocate(roundUp(length, page), page);
  }

  /** Memory that C owns. Using the block after C frees it is a crash. */
  static at(address: number, length: number): Block {
    return new Block(address, koffi.view(address, length), 0, length);
  }

  /** A 64-bit pointer or size below 2^53, without the cost of a bigint. */
  getSize(offset: number): number {
    return this.view.getUint32(offset, true) + this.view.getUint32(offset + 4, true) * WORD;
  }

  setSize(offset: number, value: number): void {
    this.view.setUint32(offset, value >>> 0, true);
    this.view.setUint32(offset + 4, value / WORD, true);
  }
}
