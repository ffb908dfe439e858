import type { ElementType, TypedArray } from '../../framework/contracts/memory';
import { END_OF_STREAM, type ByteStream } from '../../framework/contracts/sockets';
import { HEADER_WORDS, SHORT_MESSAGE, type ShortReceiver } from '../../framework/contracts/transport';
import { copyBytes, reaches } from '../../framework/memory/bytes';
import { copyElements } from '../../framework/memory/elements';
import { loosen } from '../../framework/shapes';
import {
  frameBytes,
  FrameType,
  HEADER,
  LENGTH,
  NO_BUFFER,
  PREFIX_BYTES,
  READ_AHEAD_BYTES,
  TYPE,
  type BufferPool,
} from './frames';

/** A read that finds nothing takes about as long as 2^9 of the short way's spins. */
const SPINS_PER_READ_LOG2 = 9;
/** So short a remainder is moved to the front of the buffer, which is still in the cache. */
const LONGEST_MOVED = 4096;

export interface FrameSink {
  /** See `TransportPeer.destinationOf`. */
  destinationOf(header: Int32Array, length: number): Uint8Array | null;
  /** The bytes are valid only during the call. */
  onFrame(type: number, header: Int32Array, data: Uint8Array, offset: number, length: number): void;
}

/** Cuts a stream into frames. It trusts no byte, and holds one buffer at most, whatever a frame claims. */
export class FrameReader implements ShortReceiver {
  lastB = 0;
  /** How often it has looked at the stream, modulo 2^30. */
  looks = 0;
  /** Why no frame will follow those that are buffered. */
  ending: 'closed' | 'damaged' | null = null;
  private buffer = NO_BUFFER;
  private start = 0;
  private end = 0;
  /** Where the first frame ends. Until its prefix has come, where that ends. */
  private frameEnd = PREFIX_BYTES;
  /** Where the first frame's data goes in place of the buffer. The offsets count it as if it went to the buffer. */
  private destination: Uint8Array | null = null;
  private readonly header = new Int32Array(HEADER_WORDS);

  /** `unread` is what was read of the stream before: less than `READ_AHEAD_BYTES`. */
  constructor(
    private readonly stream: ByteStream,
    private readonly pool: BufferPool,
    private readonly sink: FrameSink,
    unread: Uint8Array,
  ) {
    loosen(this, 'buffer' as keyof this);
    if (unread.length === 0) return;
    this.buffer = pool.take();
    this.buffer.bytes.set(unread);
    this.end = unread.length;
    this.moveTo(0);
  }

  hasFragment(spins: number): boolean {
    for (let reads = spins >> SPINS_PER_READ_LOG2; this.end < this.frameEnd && reads >= 0; reads--) {
      // The socket no longer announces what has been read from it, and the receive may leave it here.
      if (this.fill()) this.stream.revisit();
    }
    return this.end >= this.frameEnd;
  }

  read(a: number, b: number, into: TypedArray, type: ElementType, capacity: number): number {
    const { buffer, start } = this;
    const { words } = buffer;
    const at = start >> 2;
    const length = words[at + LENGTH];
    const actualB = words[at + HEADER + 2];
    const count = length >> type.shift;
    if (words[at + TYPE] !== FrameType.Fragment || words[at + HEADER] !== SHORT_MESSAGE) return -1;
    if (words[at + HEADER + 1] !== a || (b !== actualB && b !== -1)) return -1;
    if (this.destination !== null || actualB < 0 || length > capacity || count << type.shift !== length) return -1;
    copyElements.call(into, new type.View(buffer.memory, start + PREFIX_BYTES, count));
    this.lastB = actualB;
    this.moveTo(this.frameEnd);
    return length;
  }

  /** Hands over the whole frames that are buffered, or else those that one read brings. Returns whether anything came. */
  deliver(): boolean {
    if (this.end < this.frameEnd && !this.fill()) return false;
    const { bytes, words } = this.buffer;
    while (this.end >= this.frameEnd) {
      const { start, destination } = this;
      const type = words[(start >> 2) + TYPE];
      const length = words[(start >> 2) + LENGTH];
      this.destination = null;
      if (destination === null) this.sink.onFrame(type, this.firstHeader(), bytes, start + PREFIX_BYTES, length);
      else this.sink.onFrame(type, this.firstHeader(), destination, 0, length);
      this.moveTo(this.frameEnd);
    }
    return true;
  }

  private firstHeader(): Int32Array {
    const { header } = this;
    const { words } = this.buffer;
    const at = (this.start >> 2) + HEADER;
    header[0] = words[at];
    header[1] = words[at + 1];
    header[2] = words[at + 2];
    header[3] = words[at + 3];
    return header;
  }

  /** Only while no whole frame is buffered. Returns whether any bytes came. */
  private fill(): boolean {
    if (this.ending !== null) return false;
    this.looks = (this.looks + 1) & 0x3fffffff;
    if (this.buffer === NO_BUFFER) this.buffer = this.pool.take();
    // Stopping just after a long frame leaves only the next one's prefix to be moved to the front.
    const wanted = Math.max(this.frameEnd - this.start + PREFIX_BYTES, READ_AHEAD_BYTES);
    if (this.start > 0) this.makeRoom(wanted);
    const count =
      wanted > READ_AHEAD_BYTES
        ? this.readLong(wanted)
        : this.stream.read(this.buffer.bytes, this.end, this.start + wanted - this.end);
    if (count === END_OF_STREAM) this.stop('closed');
    else this.end += count;
    this.moveTo(this.start);
    return count > 0;
  }

  private makeRoom(wanted: number): void {
    const { bytes } = this.buffer;
    if (this.end - this.start > LONGEST_MOVED && this.start + wanted <= bytes.length) return;
    bytes.copyWithin(0, this.start, this.end);
    this.end -= this.start;
    this.start = 0;
  }

  /** Reads on in a long frame: straight to where its data belongs, if the sink knows. */
  private readLong(wanted: number): number {
    const { bytes, words } = this.buffer;
    const length = words[(this.start >> 2) + LENGTH];
    const arrived = this.end - this.start - PREFIX_BYTES;
    if (this.destination === null && arrived < length) {
      this.destination = this.sink.destinationOf(this.firstHeader(), length);
      if (this.destination !== null) copyBytes(this.destination, 0, bytes, this.start + PREFIX_BYTES, arrived);
    }
    const { destination } = this;
    if (destination !== null && arrived < length && reaches(destination, length)) {
      return this.stream.read(destination, arrived, length - arrived);
    }
    return this.stream.read(bytes, this.end, this.start + wanted - this.end);
  }

  /** Makes the frame at `start` the first, and checks its prefix. */
  private moveTo(start: number): void {
    if (start === this.end) return this.release();
    this.start = start;
    this.frameEnd = start + PREFIX_BYTES;
    if (this.end < this.frameEnd) return;
    const { words } = this.buffer;
    const type = words[(start >> 2) + TYPE];
    const length = words[(start >> 2) + LENGTH];
    const isControl = (type === FrameType.AckRequest || type === FrameType.Ack) && length === 0;
    if (isControl || (type === FrameType.Fragment && length >>> 0 <= this.pool.maxFragment)) {
      this.frameEnd = start + frameBytes(length);
    } else {
      this.stop('damaged');
      this.release();
    }
  }

  private release(): void {
    this.pool.giveBack(this.buffer);
    this.buffer = NO_BUFFER;
    this.start = 0;
    this.end = 0;
    this.frameEnd = PREFIX_BYTES;
  }

  private stop(ending: 'closed' | 'damaged'): void {
    this.ending = ending;
    this.stream.revisit();
  }
}
