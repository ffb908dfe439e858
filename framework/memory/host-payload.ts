import { MemoryKind, type MemoryRegion, type Payload } from '../contracts/memory';
import { asRankwireError, type RankwireError } from '../errors';
import { bufferGone, copyBytes, reaches } from './bytes';
import type { Memory } from './memory';

/** Contiguous host data: the common case, which needs no typerep. */
export class HostPayload implements Payload {
  private held: MemoryRegion | null = null;

  constructor(
    private readonly memory: Memory,
    readonly bytes: Uint8Array,
    readonly offset: number,
    readonly size: number,
  ) {}

  get kind(): number {
    return MemoryKind.UnregisteredHost;
  }

  checkIntact(): void {
    if (!reaches(this.bytes, this.offset + this.size)) throw bufferGone();
  }

  read(position: number, into: Uint8Array, intoOffset: number, length: number): void {
    this.checkIntact();
    copyBytes(into, intoOffset, this.bytes, this.offset + position, length);
  }

  write(position: number, from: Uint8Array, fromOffset: number, length: number): void {
    this.checkIntact();
    copyBytes(this.bytes, this.offset + position, from, fromOffset, length);
  }

  region(): MemoryRegion {
    this.checkIntact();
    if (this.held === null) {
      this.held = this.memory.describe(this.bytes, this.offset, this.size);
      this.memory.hold(this.held);
    }
    return this.held;
  }

  finish(): void {
    if (this.held === null) return;
    this.memory.drop(this.held);
    this.held = null;
  }
}

export function viewOf({ bytes, offset, size }: HostPayload): Uint8Array {
  return size === bytes.length ? bytes : bytes.subarray(offset, offset + size);
}

export function transferFailure(thrown: unknown): RankwireError {
  return asRankwireError(thrown, 'TRANSFER_FAILED', 'copying the data failed');
}

/** Returns what went wrong, if anything. */
export function writePayload(
  payload: Payload,
  position: number,
  from: Uint8Array,
  fromOffset: number,
  length: number,
): RankwireError | null {
  try {
    payload.write(position, from, fromOffset, length);
    return null;
  } catch (thrown) {
    return transferFailure(thrown);
  }
}

/** Finishes a payload, and gives the operation's outcome: `error`, or else what finishing threw. */
export function finishPayload(payload: Payload, error: RankwireError | null): RankwireError | null {
  try {
    payload.finish();
    return error;
  } catch (thrown) {
    return error ?? transferFailure(thrown);
  }
}
