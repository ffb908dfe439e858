import { isShortage } from '../../../framework/errors';
import type { DeviceRange } from '../../../framework/memory/device-buffer';

const SMALLEST_BYTES = 2 ** 20;

const sizeOf = ({ lease }: DeviceRange) => lease.allocation.driver.length;

/** Temporary memory on one device. It is kept for reuse, since allocating it, and opening it in a peer, are slow. */
export class ScratchPool {
  private readonly idle: DeviceRange[] = [];
  private bytes = 0;

  constructor(
    private readonly limit: number,
    private readonly allocate: (bytes: number) => DeviceRange,
    private readonly free: (range: DeviceRange) => void,
  ) {}

  /** Null if the limit or the device leaves no room. */
  take(wanted: number): DeviceRange | null {
    const size = Math.max(2 ** Math.ceil(Math.log2(wanted)), SMALLEST_BYTES);
    const index = this.idle.findLastIndex((range) => sizeOf(range) === size);
    if (index >= 0) return this.idle.splice(index, 1)[0];
    if (size > this.limit) return null;
    while (this.bytes + size > this.limit) {
      const oldest = this.idle.shift();
      if (!oldest) return null;
      this.bytes -= sizeOf(oldest);
      this.free(oldest);
    }
    try {
      const range = this.allocate(size);
      this.bytes += size;
      return range;
    } catch (thrown) {
      if (isShortage(thrown)) return null;
      throw thrown;
    }
  }

  /** Work on it may still be in the device's queue, since its next user's comes after that. */
  giveBack(range: DeviceRange): void {
    this.idle.push(range);
  }
}
