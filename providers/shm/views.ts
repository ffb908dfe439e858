const LEAST_BYTES = 1024;
const SLOTS = 512;

/**
 * Making a view to copy from takes longer than copying a few KiB. A program repeats its sizes, and so their places in
 * a ring, so the view of a range that has come twice is kept.
 */
export class RecurringViews {
  /** Each slot's last offset and length. */
  private readonly ranges = new Int32Array(2 * SLOTS);
  private readonly views = new Array<Uint8Array | null>(SLOTS).fill(null);

  constructor(private readonly buffer: ArrayBufferLike) {}

  static areWorthIt(length: number): boolean {
    return length >= LEAST_BYTES;
  }

  find(offset: number, length: number): Uint8Array | null {
    const { ranges, views } = this;
    const slot = (offset / LEAST_BYTES) & (SLOTS - 1);
    if (ranges[2 * slot] === offset && ranges[2 * slot + 1] === length)
      return (views[slot] ??= new Uint8Array(this.buffer, offset, length));
    ranges[2 * slot] = offset;
    ranges[2 * slot + 1] = length;
    return (views[slot] = null);
  }
}
