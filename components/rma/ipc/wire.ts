import type { DriverAllocation } from '../../../framework/contracts/accelerator';
import { FragmentKinds, type Peer } from '../../../framework/contracts/peers';
import type { Counter } from '../../../framework/counters';
import { copyOf, readFloat64, writeFloat64 } from '../../../framework/memory/bytes';

/** The second header word of an `rma` fragment. The third pairs an answer with its question. */
export const Message = {
  /** A key of the owner's. Asks for a sample of memory on that key's device. */
  Probe: 0,
  /** `SAMPLE_BYTES` and then the handle of memory that holds them; nothing if there is none. */
  Sample: 1,
  /** A key whose memory is to be freed; nothing for all memory, as the owner is closing. */
  Revoke: 2,
  /** The mappings that were revoked are closed. */
  Closed: 3,
} as const;

export const SAMPLE_BYTES = 256;

export function tell(peer: Peer, message: number, token: number, data?: Uint8Array): void {
  peer.send(FragmentKinds.rma, message, token, 0, data);
}

/** An allocation as its owner's driver knows it. */
export interface IpcKey extends Omit<DriverAllocation, 'managed'> {
  readonly accelerator: string;
  readonly handle: Uint8Array;
}

const [ID, ORDINAL, ADDRESS, LENGTH, NAME_LENGTH, NAME] = [0, 8, 16, 24, 32, 33];

export function encodeKey({ id, ordinal, address, length, accelerator, handle }: IpcKey): Uint8Array {
  const key = Buffer.concat([Buffer.alloc(NAME), Buffer.from(accelerator, 'latin1'), handle]);
  writeFloat64(key, ID, id);
  writeFloat64(key, ORDINAL, ordinal);
  writeFloat64(key, ADDRESS, address);
  writeFloat64(key, LENGTH, length);
  key[NAME_LENGTH] = accelerator.length;
  return key;
}

/** Throws if it is malformed. */
export function decodeKey(key: Uint8Array): IpcKey {
  const handleStart = NAME + key[NAME_LENGTH];
  const [id, ordinal, address, length] = [ID, ORDINAL, ADDRESS, LENGTH].map((at) => readFloat64(key, at));
  if (!(handleStart < key.length) || ![id, ordinal, address, length].every(Number.isSafeInteger)) {
    throw new Error('its key to device memory is malformed');
  }
  const accelerator = String.fromCharCode(...key.subarray(NAME, handleStart));
  return { id, ordinal, address, length, accelerator, handle: copyOf(key, handleStart, key.length - handleStart) };
}

export const deviceOf = ({ accelerator, ordinal }: IpcKey) => `${accelerator} ${ordinal}`;

export type IpcCounters = Record<'copies' | 'opens' | 'refusals' | 'staged', Counter>;
