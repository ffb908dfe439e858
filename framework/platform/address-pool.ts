import { isMainThread } from 'node:worker_threads';
import { shortageOf } from '../errors';
import { koffi } from './koffi';
import { checked, libc } from './libc';

export const READ_WRITE = 0x3;
export const MAP_FIXED = 0x10;
const [MAP_PRIVATE, MAP_ANONYMOUS, MAP_NORESERVE] = [0x2, 0x20, 0x4000];

/**
 * No cleanup hook can call munmap, which takes two arguments. But V8 unmaps the room that it reserved for a resizable
 * buffer when a worker ends, even by `terminate()`, and with it whatever has been mapped there since.
 */
const workerReservations: ArrayBuffer[] = [];

/** Untouched zero pages, in place of what is at `address` if one is given. */
export function mapBlank(length: number, address = 0): number {
  const flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
  return checked(libc.mmap(address, length, READ_WRITE, flags, -1, 0), 'mmap');
}

/** Address ranges to map over. They are reused, but not unmapped while the thread lives, so no forgotten view can fault. */
export class AddressPool {
  private readonly spareBySize = new Map<number, number[]>();

  take(length: number): number {
    const size = sizeClass(length);
    return this.spareBySize.get(size)?.pop() ?? (isMainThread ? mapBlank(size) : reserveForWorker(size));
  }

  /** Drops what is mapped there. */
  giveBack(address: number, length: number): void {
    mapBlank(length, address);
    const size = sizeClass(length);
    if (!this.spareBySize.has(size)) this.spareBySize.set(size, []);
    this.spareBySize.get(size)!.push(address);
  }
}

function sizeClass(length: number): number {
  return 2 ** Math.ceil(Math.log2(length));
}

function reserveForWorker(size: number): number {
  let reservation: ArrayBuffer;
  try {
    reservation = new ArrayBuffer(1, { maxByteLength: size });
  } catch (cause) {
    throw shortageOf('ENOMEM', `cannot reserve ${size} bytes`, cause)!;
  }
  workerReservations.push(reservation);
  return Number(koffi.address(reservation));
}
