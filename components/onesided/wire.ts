import type { Word } from '../../framework/contracts/onesided';
import { FragmentKinds } from '../../framework/contracts/peers';
import type { AtomicOperation } from '../../framework/contracts/transport';
import type { ErrorCode } from '../../framework/errors';
import { widthOf } from './words';

/**
 * A request's header is its kind, its id and the id of the target's part.
 *
 * - `put`, `get`: records of an offset and a length. In a put, each is followed by its bytes.
 * - `accumulate`: as a put, in whole elements. The header's last word is the code of its accumulator.
 * - `atomic`: an atomic.
 * - `relay`: an atomic, then a descriptor of the sender's own memory, for the receiver's NIC to apply it to.
 * - `reply`: the request's id and a status. It carries what was got, the previous value, or an error's message.
 */
export const Kind = {
  put: FragmentKinds.onesided,
  get: FragmentKinds.onesided + 1,
  atomic: FragmentKinds.onesided + 2,
  relay: FragmentKinds.onesided + 3,
  reply: FragmentKinds.onesided + 4,
  accumulate: FragmentKinds.onesided + 5,
} as const;

/** How many requests one peer may have unanswered, which bounds the replies that can pile up for it. */
export const MAX_REQUESTS = 64;
/** The longest request or reply, if the transport allows as much. */
export const MAX_BODY_BYTES = 64 * 1024;
export const RECORD_BYTES = 12;
export const ATOMIC_BYTES = 26;

/** A reply's status is an index here, or `SUCCESS`. */
export const REPLY_ERRORS: readonly ErrorCode[] = ['TRANSFER_FAILED', 'CLOSED', 'OUT_OF_BOUNDS', 'ACCESS_DENIED'];
export const SUCCESS = -1;

const OPERATIONS: readonly AtomicOperation[] = ['fetchAdd', 'swap', 'compareSwap'];

export interface Atomic {
  readonly operation: AtomicOperation;
  readonly offset: number;
  readonly operand: Word;
  readonly expected: Word;
}

export function dataViewOf(data: Uint8Array, offset: number, length: number): DataView {
  return new DataView(data.buffer, data.byteOffset + offset, length);
}

export function writeRecord(view: DataView, at: number, offset: number, length: number): void {
  view.setFloat64(at, offset, true);
  view.setUint32(at + 8, length, true);
}

export function readRecord(view: DataView, at: number): { offset: number; length: number } {
  return { offset: view.getFloat64(at, true), length: view.getUint32(at + 8, true) };
}

export function writeAtomic(view: DataView, { operation, offset, operand, expected }: Atomic): void {
  view.setFloat64(0, offset, true);
  view.setBigInt64(8, BigInt(operand), true);
  view.setBigInt64(16, BigInt(expected), true);
  view.setUint8(24, OPERATIONS.indexOf(operation));
  view.setUint8(25, widthOf(operand));
}

export function readAtomic(view: DataView): Atomic {
  const operation = OPERATIONS[view.getUint8(24)];
  const width = view.getUint8(25);
  if (operation === undefined || (width !== 4 && width !== 8)) throw new Error('no such atomic');
  const wordAt = (at: number) => (width === 8 ? view.getBigInt64(at, true) : view.getInt32(at, true));
  return { operation, offset: view.getFloat64(0, true), operand: wordAt(8), expected: wordAt(16) };
}
