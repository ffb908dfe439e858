import { constants } from 'node:buffer';
import { fstatSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';
import { RankwireError } from '../errors';
import { AddressPool, MAP_FIXED, READ_WRITE } from './address-pool';
import { koffi } from './koffi';
import { checked, libc } from './libc';

const MAP_SHARED = 0x1;
const [MFD_CLOEXEC, MFD_ALLOW_SEALING] = [0x1, 0x2];
const [F_ADD_SEALS, F_SEAL_SHRINK] = [1033, 0x2];

/** The longest typed array. Asking koffi for a longer view aborts the process. */
export const MAX_VIEW_BYTES = constants.MAX_LENGTH;

export function roundUp(value: number, multiple: number): number {
  return Math.ceil(value / multiple) * multiple;
}

/**
 * A file in memory. It has no name, so it goes with its last user, and it is not bound by the size of /dev/shm.
 * It cannot shrink, so no mapping of it can raise SIGBUS.
 */
export function createMemoryFile(name: string, length: number): number {
  const fd = checked(libc.memfdCreate(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), 'memfd_create');
  try {
    checked(libc.ftruncate(fd, length), 'ftruncate');
    checked(libc.fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK), 'fcntl');
    return fd;
  } catch (error) {
    libc.close(fd);
    throw error;
  }
}

export interface Mapping {
  readonly address: number;
  readonly buffer: ArrayBuffer;
}

/** What a worker maps must end with the worker. */
const workerAddresses = isMainThread ? null : new AddressPool();
const pooled = new Set<number>();

/** Maps part of a memory file, in place of what is at `address` if one is given. */
export function mapShared(fd: number, offset: number, length: number, address = 0): Mapping {
  if (!(length <= MAX_VIEW_BYTES && offset + length <= fstatSync(fd).size)) {
    throw new RankwireError('OUT_OF_BOUNDS', `${length} bytes at ${offset} are outside the shared memory`);
  }
  const pool = address === 0 && length > 0 ? workerAddresses : null;
  const place = pool?.take(length) ?? address;
  try {
    const mapped = mapFile(fd, offset, length, place);
    if (pool) pooled.add(mapped);
    return { address: mapped, buffer: koffi.view(mapped, length) };
  } catch (error) {
    pool?.giveBack(place, length);
    throw error;
  }
}

/** Like `mapShared`, for a caller that vouches for the range and makes its own views. Returns the address. */
export function mapFile(fd: number, offset: number, length: number, address: number): number {
  const flags = address ? MAP_SHARED | MAP_FIXED : MAP_SHARED;
  return checked(libc.mmap(address, length, READ_WRITE, flags, fd, offset), 'mmap');
}

/**
 * A buffer over no memory, never to be read, which the garbage collector counts as `bytes` while it lives. Calling
 * napi_adjust_external_memory is no alternative: the collection that it starts crashes on koffi's own stack.
 */
export function ballastOf(bytes: number): object {
  return koffi.view(1, Math.min(bytes, MAX_VIEW_BYTES));
}

/** Only for a mapping that no view of will be used again. */
export function unmap({ address, buffer }: Mapping): void {
  if (pooled.delete(address)) workerAddresses!.giveBack(address, buffer.byteLength);
  else libc.munmap(address, buffer.byteLength);
}
