import type { TypedArray } from '../../framework/contracts/memory';
import { viewsOf } from '../../framework/memory/elements';

/*
 * A frame is six little-endian words, then its data, then zeros up to a multiple of 8 bytes. So data lies aligned for
 * every type of element. The words are the frame's type, the data's length, and the fragment's header.
 */
export const [TYPE, LENGTH, HEADER] = [0, 1, 2];
export const PREFIX_BYTES = 24;

/** An `Ack` echoes the first header word of an `AckRequest`, and so says that all before it has been read. */
export const FrameType = { Fragment: 0x31465752, AckRequest: 0x31515752, Ack: 0x31415752 } as const;

/** A read may go this far beyond the frame that it completes. */
export const READ_AHEAD_BYTES = 65 * 1024;
const MOST_SPARE_BUFFERS = 4;

export function frameBytes(length: number): number {
  return PREFIX_BYTES + ((length + 7) & -8);
}

export class FrameBuffer {
  readonly memory: ArrayBuffer;
  readonly bytes: Uint8Array;
  readonly words: Int32Array;
  /** As each type of element, by the type's index. */
  readonly views: readonly TypedArray[];

  constructor(length: number) {
    this.memory = new ArrayBuffer(length);
    this.bytes = new Uint8Array(this.memory);
    this.words = new Int32Array(this.memory);
    this.views = viewsOf(this.memory);
  }
}

/** What an idle peer holds. */
export const NO_BUFFER = new FrameBuffer(0);

/** Lends buffers to peers while they have bytes in them, so that an idle peer costs none. */
export class BufferPool {
  readonly bufferBytes: number;
  private readonly spare: FrameBuffer[] = [];

  constructor(readonly maxFragment: number) {
    this.bufferBytes = frameBytes(maxFragment) + PREFIX_BYTES + READ_AHEAD_BYTES;
  }

  take(): FrameBuffer {
    return this.spare.pop() ?? new FrameBuffer(this.bufferBytes);
  }

  giveBack(buffer: FrameBuffer): void {
    if (this.spare.length < MOST_SPARE_BUFFERS) this.spare.push(buffer);
  }
}
