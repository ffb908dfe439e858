import { MAX_KEY_BYTES, MIN_FRAGMENT } from '../../framework/contracts/transport';

/** What a peer is told of exposed memory. */
export interface Descriptor {
  readonly address: number;
  readonly length: number;
  readonly key: Uint8Array;
  /** The bytes at either end of a message that an aligned get cannot reach without leaving the buffer. */
  readonly head: Uint8Array;
  readonly tail: Uint8Array;
}

const [ADDRESS, LENGTH, KEY_LENGTH, HEAD_LENGTH, FIXED_BYTES] = [0, 8, 16, 18, 20];

export const MAX_EDGE_BYTES = MIN_FRAGMENT - 64 - FIXED_BYTES - MAX_KEY_BYTES;

export function encodeDescriptor({ address, length, key, head, tail }: Descriptor): Uint8Array {
  const bytes = Buffer.allocUnsafe(FIXED_BYTES + key.length + head.length + tail.length);
  bytes.writeDoubleLE(address, ADDRESS);
  bytes.writeDoubleLE(length, LENGTH);
  bytes.writeUInt16LE(key.length, KEY_LENGTH);
  bytes.writeUInt16LE(head.length, HEAD_LENGTH);
  bytes.set(key, FIXED_BYTES);
  bytes.set(head, FIXED_BYTES + key.length);
  bytes.set(tail, FIXED_BYTES + key.length + head.length);
  return bytes;
}

/** Keeps no reference to `encoded`. Null if it is malformed. */
export function decodeDescriptor(encoded: Uint8Array): Descriptor | null {
  if (encoded.length < FIXED_BYTES) return null;
  const bytes = Buffer.from(encoded);
  const address = bytes.readDoubleLE(ADDRESS);
  const length = bytes.readDoubleLE(LENGTH);
  const keyEnd = FIXED_BYTES + bytes.readUInt16LE(KEY_LENGTH);
  const headEnd = keyEnd + bytes.readUInt16LE(HEAD_LENGTH);
  const isRange = [address, length, address + length].every(Number.isSafeInteger) && address >= 0 && length > 0;
  if (!isRange || keyEnd > FIXED_BYTES + MAX_KEY_BYTES || headEnd > bytes.length) return null;
  if (bytes.length - keyEnd > length) return null;
  const key = bytes.subarray(FIXED_BYTES, keyEnd);
  return { address, length, key, head: bytes.subarray(keyEnd, headEnd), tail: bytes.subarray(headEnd) };
}
