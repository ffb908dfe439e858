import { HEADER_BYTES } from '../../framework/contracts/transport';

/*
 * A packet is a prefix of three 32-bit words, then any number of records.
 *   prefix: the receiver's ticket for this sender (two words); the packet's position, and above it the position up to
 *           which the sender has received (16 bits each)
 *   record: a fragment's length, its header, and its data, which starts on a multiple of 8
 * A bare prefix only acknowledges, and has no position. A prefix and one spare word asks to be acknowledged at once.
 */
export const PREFIX_BYTES = 12;
export const ACK_REQUEST_BYTES = 16;
export const RECORD_BYTES = 4 + HEADER_BYTES;
export const PACKET_OVERHEAD = PREFIX_BYTES + RECORD_BYTES;

/** The low bits of a ticket's first word number the endpoint. The rest is random, so that strangers cannot pose as peers. */
export const ENDPOINT_MASK = 2 ** 20 - 1;

/** Positions count units of flow control, and wrap. */
export const POSITION_MASK = 0xffff;
/** The units that may be unacknowledged, which bounds what a provider buffers for a receiver that is busy. */
export const WINDOW = 512;

export const unitsOf = (packetBytes: number) => 1 + (packetBytes >> 12);
export const distance = (from: number, to: number) => (to - from) & POSITION_MASK;

/** Where a record starts, given where the one before it ends. */
export const recordAfter = (end: number) => ((end + 3) & ~7) + 4;
