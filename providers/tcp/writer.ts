import type { ElementType, TypedArray } from '../../framework/contracts/memory';
import type { ByteStream } from '../../framework/contracts/sockets';
import type { ShortSender, TransportHost } from '../../framework/contracts/transport';
import { copyBytes } from '../../framework/memory/bytes';
import { copyElements } from '../../framework/memory/elements';
import { RESOLVED } from '../../framework/progress/event-loop';
import { loosen } from '../../framework/shapes';
import { frameBytes, FrameType, HEADER, LENGTH, NO_BUFFER, PREFIX_BYTES, TYPE, type BufferPool } from './frames';

/** Up to here, copying data behind its prefix costs less than a second system call. */
const LONGEST_COPIED = 16 * 1024;
/** After this many sends with no look for an answer between them, short ones share a write. */
const SENDS_BEFORE_BATCH = 2;
const LONGEST_BATCHED = 4096;
const BATCH_BYTES = 32 * 1024;
/** Sync calls cannot be batched. Once one has been met, this many more sends go by the short way. */
const SENDS_AFTER_SYNC = 1024;

/** Writes frames to a stream. It keeps what the stream does not take, and refuses the next frame until that has gone. */
export class FrameWriter implements ShortSender {
  /** Fragments accepted, modulo 2^30. */
  fragments = 0;
  private buffer = NO_BUFFER;
  /** The unsent bytes. */
  private start = 0;
  private end = 0;
  private isBatching = false;
  private sendsUntilBatch = SENDS_BEFORE_BATCH;
  private looksAtLastSend = 0;

  constructor(
    private readonly stream: ByteStream,
    private readonly pool: BufferPool,
    private readonly reader: { readonly looks: number },
    private readonly host: Pick<TransportHost, 'mayBatch'>,
  ) {
    loosen(this, 'buffer' as keyof this);
  }

  write(kind: number, a: number, b: number, c: number, data: TypedArray, type: ElementType, length: number): boolean {
    if (this.wantsBatch(length) || (this.end > 0 && !this.flush())) return false;
    if (length > LONGEST_COPIED) {
      this.sendLong(kind, a, b, c, new Uint8Array(data.buffer, data.byteOffset, length), 0, length);
      return true;
    }
    const offset = this.beginFrame(FrameType.Fragment, kind, a, b, c, length);
    copyElements.call(this.buffer.views[type.index], data, offset >> type.shift);
    this.endFragment(length);
    this.flush();
    return true;
  }

  send(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean {
    const wantsBatch = this.wantsBatch(length);
    const isBatched = wantsBatch && this.host.mayBatch();
    if (wantsBatch && !isBatched) this.sendsUntilBatch = SENDS_AFTER_SYNC;
    const joinsBatch = isBatched && this.isBatching && this.end < BATCH_BYTES;
    if (!joinsBatch && !this.flush()) return false;
    if (length > LONGEST_COPIED) {
      this.sendLong(header[0], header[1], header[2], header[3], data, offset, length);
      return true;
    }
    const at = this.beginFrame(FrameType.Fragment, header[0], header[1], header[2], header[3], length);
    copyBytes(this.buffer.bytes, at, data, offset, length);
    this.endFragment(length);
    if (!isBatched) this.flush();
    else if (!this.isBatching) this.beginBatch();
    return true;
  }

  sendControl(type: number, value: number): boolean {
    if (!this.flush()) return false;
    this.end = this.beginFrame(type, value, 0, 0, 0, 0);
    this.flush();
    return true;
  }

  get hasUnsent(): boolean {
    return this.end > 0;
  }

  /** True if nothing is left unsent. */
  flush(): boolean {
    if (this.end === 0) return true;
    this.start += this.stream.write(this.buffer.bytes, this.start, this.end - this.start, false);
    if (this.start < this.end) return false;
    this.release();
    return true;
  }

  private wantsBatch(length: number): boolean {
    const { looks } = this.reader;
    const allowance = looks === this.looksAtLastSend ? this.sendsUntilBatch : SENDS_BEFORE_BATCH;
    this.looksAtLastSend = looks;
    this.sendsUntilBatch = Math.max(allowance - 1, -1);
    return allowance <= 0 && length <= LONGEST_BATCHED;
  }

  private beginBatch(): void {
    this.isBatching = true;
    void RESOLVED.then(this.endBatch);
  }

  private readonly endBatch = (): void => {
    this.isBatching = false;
    this.sendsUntilBatch = SENDS_BEFORE_BATCH;
    this.flush();
  };

  /** The data goes from where it lies, and only what the stream leaves is copied. Nothing may be unsent. */
  private sendLong(kind: number, a: number, b: number, c: number, data: Uint8Array, offset: number, length: number) {
    this.beginFrame(FrameType.Fragment, kind, a, b, c, length);
    const { bytes } = this.buffer;
    const ofPrefix = this.stream.write(bytes, 0, PREFIX_BYTES, true);
    const ofData = ofPrefix === PREFIX_BYTES ? this.stream.write(data, offset, length, (length & 7) !== 0) : 0;
    copyBytes(bytes, PREFIX_BYTES + ofData, data, offset + ofData, length - ofData);
    this.start = ofPrefix + ofData;
    this.endFragment(length);
    if (this.start === this.end) this.release();
    else this.flush();
  }

  /** Writes a prefix and its padding after the unsent bytes, and returns where the data belongs. */
  private beginFrame(type: number, kind: number, a: number, b: number, c: number, length: number): number {
    if (this.buffer === NO_BUFFER) this.buffer = this.pool.take();
    const { words } = this.buffer;
    const at = this.end >> 2;
    // The buffer has held other peers' data, none of which may show in the padding.
    const next = at + (frameBytes(length) >> 2);
    words[next - 2] = 0;
    words[next - 1] = 0;
    words[at + TYPE] = type;
    words[at + LENGTH] = length;
    words[at + HEADER] = kind;
    words[at + HEADER + 1] = a;
    words[at + HEADER + 2] = b;
    words[at + HEADER + 3] = c;
    return this.end + PREFIX_BYTES;
  }

  private endFragment(length: number): void {
    this.end += frameBytes(length);
    this.fragments = (this.fragments + 1) & 0x3fffffff;
  }

  private release(): void {
    this.pool.giveBack(this.buffer);
    this.buffer = NO_BUFFER;
    this.start = 0;
    this.end = 0;
  }
}
