import { types } from 'node:util';
import type { HostData } from '../contracts/memory';
import { RankwireError } from '../errors';
import { addressOf, Block } from '../platform/block';
import { libc } from '../platform/libc';
import { MAX_VIEW_BYTES } from '../platform/mapping';
import { IS_NATIVE } from '../platform/support';

export const NO_BYTES = new Uint8Array(0);

/** Up to here a loop beats `set` and a temporary view, which would also move so small an array out of V8's heap. */
const LOOP_LIMIT = 64;
/** Below this, learning the addresses would cost too much of the copy's time. */
const ALIASING_CHECK_ABOVE = 32 * 1024;
/** From the size of the L2 cache on, glibc copies another way. */
const ALIASING_ENDS = 2 ** 20;
const [PAGE, RELAY_BYTES] = [4096, 16 * 1024];
let relay: Block | undefined;

/** The ranges must lie within the arrays, and must not overlap. */
export function copyBytes(
  to: Uint8Array,
  toOffset: number,
  from: Uint8Array,
  fromOffset: number,
  length: number,
): void {
  if (length <= LOOP_LIMIT) copyShort(to, toOffset, from, fromOffset, length);
  else if (length > ALIASING_CHECK_ABOVE && IS_NATIVE) copyLong(to, toOffset, from, fromOffset, length);
  else if (length === from.length) to.set(from, toOffset);
  else to.set(new Uint8Array(from.buffer, from.byteOffset + fromOffset, length), toOffset);
}

export function copyOf(data: Uint8Array, offset: number, length: number): Uint8Array {
  if (length === 0) return NO_BYTES;
  const copy = new Uint8Array(length);
  copyBytes(copy, 0, data, offset, length);
  return copy;
}

/** Eight at a time, because V8 repeats its checks of both arrays at each turn of a loop. */
function copyShort(to: Uint8Array, toOffset: number, from: Uint8Array, fromOffset: number, length: number): void {
  for (; length >= 8; length -= 8, toOffset += 8, fromOffset += 8) {
    to[toOffset] = from[fromOffset];
    to[toOffset + 1] = from[fromOffset + 1];
    to[toOffset + 2] = from[fromOffset + 2];
    to[toOffset + 3] = from[fromOffset + 3];
    to[toOffset + 4] = from[fromOffset + 4];
    to[toOffset + 5] = from[fromOffset + 5];
    to[toOffset + 6] = from[fromOffset + 6];
    to[toOffset + 7] = from[fromOffset + 7];
  }
  for (let i = 0; i < length; i++) to[toOffset + i] = from[fromOffset + i];
}

function copyLong(to: Uint8Array, toOffset: number, from: Uint8Array, fromOffset: number, length: number): void {
  if (!reaches(to, toOffset + length) || !reaches(from, fromOffset + length))
    throw new RangeError('a copy leaves its array');
  copyMemory(addressOf(to) + toOffset, addressOf(from) + fromOffset, length);
}

/**
 * On AMD Zen 3 and 4, glibc's memcpy is twenty times slower when the target lies 1 to 31 bytes further into its page
 * than the source, which is just how a large typed array lies to mapped memory. Two copies are then faster than one.
 */
export function copyMemory(target: number, source: number, length: number): void {
  const lead = (target - source) & (PAGE - 1);
  if (lead === 0 || lead >= 32 || length >= ALIASING_ENDS) return libc.memmove(target, source, length);
  relay ??= Block.allocate(RELAY_BYTES + PAGE, PAGE);
  const middle = relay.address + ((source + PAGE / 2) & (PAGE - 1));
  for (let done = 0; done < length; done += RELAY_BYTES) {
    const piece = Math.min(RELAY_BYTES, length - done);
    libc.memmove(middle, source + done, piece);
    libc.memmove(target + done, middle, piece);
  }
}

const float = new Float64Array(1);
const floatBytes = new Uint8Array(float.buffer);

/** Needs no `DataView`, whose making moves a small array out of V8's heap. */
export function readFloat64(bytes: Uint8Array, offset: number): number {
  copyShort(floatBytes, 0, bytes, offset, 8);
  return float[0];
}

export function writeFloat64(bytes: Uint8Array, offset: number, value: number): void {
  float[0] = value;
  copyShort(bytes, offset, floatBytes, 0, 8);
}

/**
 * Whether `bytes` still reaches `end`. Its `length` cannot tell: once optimised code has met a resizable buffer, Node 20
 * gives a detached array's old one.
 */
export function reaches(bytes: Uint8Array, end: number): boolean {
  return end === 0 || bytes[end - 1] !== undefined;
}

export function bufferGone(): RankwireError {
  return new RankwireError(
    'INVALID_ARGUMENT',
    'a buffer was detached, shrunk or freed while its operation was pending',
  );
}

/** The bytes of host data, or null for anything else. Nothing is cached: a table of views would slow every collection. */
export function bytesOf(argument: string, data: unknown): Uint8Array | null {
  return ArrayBuffer.isView(data) && data instanceof Uint8Array && data[0] !== undefined
    ? data
    : viewBytes(argument, data);
}

function viewBytes(argument: string, data: unknown): Uint8Array | null {
  const isView = ArrayBuffer.isView(data);
  if (!isView && !types.isAnyArrayBuffer(data)) return null;
  const buffer = isView ? data.buffer : data;
  try {
    return new Uint8Array(buffer, isView ? data.byteOffset : 0, (data as HostData).byteLength);
  } catch (cause) {
    const problem =
      buffer.byteLength > MAX_VIEW_BYTES ? `is over ${MAX_VIEW_BYTES} bytes` : 'was detached, shrunk or freed';
    throw new RankwireError('INVALID_ARGUMENT', `\`${argument}\` ${problem}`, { cause });
  }
}

export function canChangeLength(buffer: ArrayBufferLike): boolean {
  return (buffer as ArrayBuffer).resizable === true || (buffer as SharedArrayBuffer).growable === true;
}
