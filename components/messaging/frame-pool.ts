import { Views } from '../../framework/memory/views';

const SMALLEST_BUFFER = 64;

/** The memory that borrowed messages lie in. It is reused, so a stream of them allocates nothing. */
export class FramePool {
  private readonly spareBySize = new Map<number, ArrayBuffer[]>();
  private spareBytes = 0;
  /** By the transport's mapping of a sender's buffer, which may go while the program still has a view. */
  private readonly lastingMappings = new WeakMap<ArrayBufferLike, ArrayBuffer>();
  private views: Views | undefined;

  constructor(private readonly mostSpareBytes: number) {}

  /** At least `bytes` long, and not zeroed. */
  take(bytes: number): ArrayBuffer {
    const size = 2 ** Math.ceil(Math.log2(Math.max(bytes, SMALLEST_BUFFER)));
    const spare = this.spareBySize.get(size)?.pop();
    if (spare === undefined) return Buffer.allocUnsafeSlow(size).buffer;
    this.spareBytes -= size;
    return spare.byteLength === size ? spare : this.take(bytes);
  }

  giveBack(buffer: ArrayBuffer): void {
    const size = buffer.byteLength;
    // The program has transferred it.
    if (size === 0) return;
    if (this.spareBytes + size > this.mostSpareBytes) {
      this.spareBySize.clear();
      this.spareBytes = 0;
    }
    if (!this.spareBySize.get(size)?.push(buffer)) this.spareBySize.set(size, [buffer]);
    this.spareBytes += size;
  }

  /** The same bytes as `mapped`, by a view that can never fault. */
  viewOf({ buffer, byteOffset, length }: Uint8Array): Uint8Array<ArrayBuffer> {
    let lasting = this.lastingMappings.get(buffer);
    if (!lasting?.byteLength) {
      lasting = (this.views ??= new Views()).of(new Uint8Array(buffer)).bytes.buffer as ArrayBuffer;
      this.lastingMappings.set(buffer, lasting);
    }
    return new Uint8Array(lasting, byteOffset, length);
  }
}
