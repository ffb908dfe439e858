import type { Operation } from '../../framework/contracts/progress';
import { delay } from '../../framework/progress/event-loop';

/** Below this, streaming a message costs no more than fetching it. Above the other, a copy takes too much memory. */
const [LEAST_BYTES, MOST_BYTES] = [2 ** 19, 2 ** 26];
const KEPT_FOR_MS = 5000;

/**
 * The one buffer in which a runtime joins a packet's parts. A contiguous message can be fetched by its receiver, which
 * is about twice as fast as streaming the parts, but only if the buffer's pages are not new each time.
 */
export class SpareBuffer {
  private bytes: Uint8Array | null = null;
  private lastSend: Operation | null = null;

  fits(size: number): boolean {
    return size >= LEAST_BYTES && size <= MOST_BYTES && this.lastSend?.settled !== false;
  }

  /** Lends `size` bytes until the operation that `send` starts has settled. */
  lend(size: number, send: (bytes: Uint8Array) => Operation): Operation {
    if (this.bytes === null) void this.dropWhenIdle();
    // Pages that are never touched cost nothing, and a size that creeps up then needs few new buffers.
    if (this.bytes === null || this.bytes.length < size) this.bytes = Buffer.allocUnsafeSlow(2 * size);
    this.lastSend = send(this.bytes.subarray(0, size));
    return this.lastSend;
  }

  private async dropWhenIdle(): Promise<void> {
    let seen: Operation | null;
    do {
      seen = this.lastSend;
      await delay(KEPT_FOR_MS);
    } while (seen !== this.lastSend);
    this.bytes = this.lastSend = null;
  }
}
