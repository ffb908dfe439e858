interface Interval {
  readonly address: number;
  readonly end: number;
}

/**
 * Intervals of which none contains another. In order of their starts they are then in order of their ends too, so
 * one binary search answers a containment query: a balanced tree's look-up, in two flat arrays.
 */
export class IntervalIndex<T extends Interval> {
  readonly items: T[] = [];
  /** The items' starts, with room to grow. */
  private starts = new Float64Array(2);

  containing(address: number, end: number): T | null {
    const position = this.countUpTo(address) - 1;
    return position >= 0 && this.items[position].end >= end ? this.items[position] : null;
  }

  within(address: number, end: number): T[] {
    const first = this.countUpTo(address - 1);
    let last = first;
    while (last < this.items.length && this.items[last].end <= end) last++;
    return this.items.slice(first, last);
  }

  /** Whatever contains `item` or lies within it must be removed first. */
  add(item: T): void {
    const position = this.countUpTo(item.address);
    if (this.items.length === this.starts.length) {
      const full = this.starts;
      this.starts = new Float64Array(2 * full.length);
      this.starts.set(full);
    }
    this.starts.copyWithin(position + 1, position, this.items.length);
    this.starts[position] = item.address;
    this.items.splice(position, 0, item);
  }

  remove(item: T): void {
    const position = this.countUpTo(item.address) - 1;
    this.starts.copyWithin(position, position + 1, this.items.length);
    this.items.splice(position, 1);
  }

  /** How many intervals start at or before `address`. */
  private countUpTo(address: number): number {
    const { starts } = this;
    let low = 0;
    // Arithmetic in place of a branch that the CPU would guess wrong half of the time.
    for (let left = this.items.length; left > 0; left >>= 1) {
      const half = (left + 1) >> 1;
      low += half * +(starts[low + half - 1] <= address);
    }
    return low;
  }
}
