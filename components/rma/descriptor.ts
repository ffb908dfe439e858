import { MAX_KEY_BYTES, MIN_FRAGMENT } from '../../framework/contracts/transport';
import { copyBytes, copyOf, readFloat64, writeFloat64 } from '../../framework/memory/bytes';

/** What a peer is told of exposed memory. */
export interface Descriptor {
  readonly address: number;
  readonly length: number;
  readonly key: Uint8Array;
  /** The bytes at either end of a message that an aligned get cannot reach without leaving the buffer. */
  readonly head: Uint8Array;
  readonly tail: Uint8Array;
  /** The key is an accelerator's, not the transport's. */
  readonly onDevice?: boolean;
}

const [ADDRESS, LENGTH, KEY_LENGTH, HEAD_LENGTH, ON_DEVICE, FIXED_BYTES] = [0, 8, 16, 18, 19, 20];

/** Below 256, so one byte holds the length of the head. */
export const MAX_EDGE_BYTES = MIN_FRAGMENT - 64 - FIXED_BYTES - MAX_KEY_BYTES;

export function encodeDescriptor({ address, length, key, head, tail, onDevice }: Descriptor): Uint8Array {
  'no inline';
  const bytes = new Uint8Array(FIXED_BYTES + key.length + head.length + tail.length);
  writeFloat64(bytes, ADDRESS, address);
  writeFloat64(bytes, LENGTH, length);
  writeUint16(bytes, KEY_LENGTH, key.length);
  bytes[HEAD_LENGTH] = head.length;
  bytes[ON_DEVICE] = onDevice ? 1 : 0;
  copyBytes(bytes, FIXED_BYTES, key, 0, key.length);
  copyBytes(bytes, FIXED_BYTES + key.length, head, 0, head.length);
  copyBytes(bytes, FIXED_BYTES + key.length + head.length, tail, 0, tail.length);
  return bytes;
}

/** Keeps no reference to `bytes`. Null if they are malformed. */
export function decodeDescriptor(bytes: Uint8Array): Descriptor | null {
  'no inline';
  if (bytes.length < FIXED_BYTES) return null;
  const address = readFloat64(bytes, ADDRESS);
  const length = readFloat64(bytes, LENGTH);
  const keyEnd = FIXED_BYTES + readUint16(bytes, KEY_LENGTH);
  const headEnd = keyEnd + bytes[HEAD_LENGTH];
  const isWhole = Number.isSafeInteger(address) && Number.isInteger(length) && Number.isSafeInteger(address + length);
  if (!isWhole || address < 0 || length <= 0) return null;
  if (keyEnd > FIXED_BYTES + MAX_KEY_BYTES || headEnd > bytes.length || bytes.length - keyEnd > length) return null;
  return {
    address,
    length,
    key: copyOf(bytes, FIXED_BYTES, keyEnd - FIXED_BYTES),
    head: copyOf(bytes, keyEnd, headEnd - keyEnd),
    tail: copyOf(bytes, headEnd, bytes.length - headEnd),
    onDevice: bytes[ON_DEVICE] !== 0,
  };
}

function writeUint16(bytes: Uint8Array, offset: number, value: number): void {
  bytes[offset] = value;
  bytes[offset + 1] = value >> 8;
}

function readUint16(bytes: Uint8Array, offset: number): number {
  return bytes[offset] | (bytes[offset + 1] << 8);
}
