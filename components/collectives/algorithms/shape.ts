import { span, type Area, type Span } from '../schedule';

/** What an algorithm knows of a call. Each uses the fields that its collective has. */
export interface Shape {
  readonly bytes: number;
  readonly elementSize: number;
  readonly root: number;
  readonly blocks: Blocks;
}

/** A buffer cut into one block for each rank. */
export class Blocks {
  private constructor(private readonly startOf: (rank: number) => number) {}

  /** Blocks differ by a byte if `count` does not divide the total. */
  static evenly(totalBytes: number, count: number): Blocks {
    return new Blocks((rank) => Math.floor((totalBytes * rank) / count));
  }

  static sized(sizes: readonly number[]): Blocks {
    const starts = [0];
    for (const size of sizes) starts.push(starts[starts.length - 1] + size);
    return new Blocks((rank) => starts[rank]);
  }

  /** The blocks from `first` up to `end`, in an area that begins with block `origin`. */
  range(area: Area, first: number, end: number, origin = 0): Span {
    const start = this.startOf(first);
    return span(area, start - this.startOf(origin), this.startOf(end) - start);
  }

  at(area: Area, rank: number): Span {
    return this.range(area, rank, rank + 1);
  }
}
