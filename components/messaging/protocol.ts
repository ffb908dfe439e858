import { FragmentKinds } from '../../framework/contracts/peers';
import { SHORT_MESSAGE } from '../../framework/contracts/transport';
import { copyBytes, NO_BYTES, readFloat64, writeFloat64 } from '../../framework/memory/bytes';

const BASE = FragmentKinds.messaging;

/** Each kind, with the three header words that follow it and its data. */
export const Kind = {
  /** link, tag; the whole message. */
  Eager: SHORT_MESSAGE,
  /** link, tag, send id; the size as a float64, then an RMA descriptor if the receiver may get the data itself. */
  Offer: BASE + 1,
  /** send id, receive id; how many bytes to stream, as a float64. */
  Accept: BASE + 2,
  /** receive id; the next piece of the stream. */
  Data: BASE + 3,
  /** send id. The receiver has got the data itself. */
  Taken: BASE + 4,
  /** send id. The sender would like its offer back. */
  Withdraw: BASE + 5,
  /** send id, whether its communicator was freed. The offer will never be matched. */
  Declined: BASE + 6,
  /** receive id. The sender cannot finish the stream. */
  Broken: BASE + 7,
  /** lane, bytes. */
  Credit: BASE + 8,
  /** the sender's rank, lane, the credit that the sender started with; the group's name. Numbers the sender's next link. */
  Open: BASE + 9,
  /** link. The sender has freed its communicator, and the next `Open` takes the number. */
  Close: BASE + 10,
  /** link, tag, send id; the size and the address, as float64s. An offer to the transport's `DirectReader`. */
  DirectOffer: BASE + 11,
  /** id. A rank sends it to itself, to learn that its earlier messages have arrived. */
  Echo: BASE + 12,
} as const;

export const SIZE_BYTES = 8;

export function encodeSize(value: number, suffix: Uint8Array = NO_BYTES): Uint8Array {
  const encoded = new Uint8Array(SIZE_BYTES + suffix.length);
  writeFloat64(encoded, 0, value);
  copyBytes(encoded, SIZE_BYTES, suffix, 0, suffix.length);
  return encoded;
}

export function decodeSize(data: Uint8Array, offset: number, length: number): number {
  const size = length < SIZE_BYTES ? -1 : readFloat64(data, offset);
  if (!Number.isSafeInteger(size) || size < 0) throw new Error('its size is not valid');
  return narrow(size);
}

/** A size that stayed a double would slow every offset that is derived from it. */
export function narrow(size: number): number {
  return (size | 0) === size ? size | 0 : size;
}

const directOffer = new Float64Array(2);
const directOfferBytes = new Uint8Array(directOffer.buffer);

/** The result holds until the next call, as does that of `decodeDirectOffer`. */
export function encodeDirectOffer(size: number, address: number): Uint8Array {
  directOffer[0] = size;
  directOffer[1] = address;
  return directOfferBytes;
}

/** Gives the size and the address. */
export function decodeDirectOffer(data: Uint8Array, offset: number, length: number): Float64Array {
  directOfferBytes.set(new Uint8Array(data.buffer, data.byteOffset + offset, length));
  if (length !== 2 * SIZE_BYTES || !Number.isSafeInteger(directOffer[0]) || directOffer[0] < 0)
    throw new Error('its size is not valid');
  return directOffer;
}
