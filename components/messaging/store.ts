const SLOTS = 16;
const LARGEST_SLOT = 64 * 1024;
/** A buffer of its own costs over 300 bytes beside its data, and a string 16. */
const LONGEST_STRING = 2048;

/** A copy of a message's bytes: in a slot, a string of Latin-1 or an array of its own. */
export type Kept = Slot | string | Uint8Array;

class Slot {
  bytes = new Uint8Array(0);
  buffer = this.bytes.buffer;
}

/**
 * Keeps the bytes of unexpected messages. The few that a program's ordinary disorder causes take slots, which are
 * reused. Any more take the least memory, so that the limit on them bounds what the process really uses.
 */
export class MessageStore {
  private readonly spare = Array.from({ length: SLOTS }, () => new Slot());
  private readonly decoded = Buffer.alloc(LONGEST_STRING);

  keep(buffer: ArrayBufferLike, offset: number, length: number): Kept {
    const slot = length <= LARGEST_SLOT ? this.spare.pop() : undefined;
    const bytes = new Uint8Array(buffer, offset, length);
    if (slot === undefined) return length <= LONGEST_STRING ? latin1Of(bytes) : bytes.slice();
    if (slot.bytes.length < length) {
      slot.buffer = new ArrayBuffer(Math.min(2 * length, LARGEST_SLOT));
      slot.bytes = new Uint8Array(slot.buffer);
    }
    slot.bytes.set(bytes);
    return slot;
  }

  /** Gives a buffer that starts with the bytes, and holds them until the next call. */
  release(kept: Kept): ArrayBufferLike {
    if (kept instanceof Slot) this.spare.push(kept);
    if (typeof kept !== 'string') return kept.buffer;
    this.decoded.write(kept, 'latin1');
    return this.decoded.buffer;
  }
}

export function latin1Of({ buffer, byteOffset, length }: Uint8Array): string {
  return Buffer.from(buffer, byteOffset, length).toString('latin1');
}
