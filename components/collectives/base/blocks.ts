import { INPUT, span, type Area, type Blocks, type Span } from '../../../framework/contracts/algorithms';

class BlocksByStart implements Blocks {
  constructor(private readonly startOf: (rank: number) => number) {}

  range(area: Area, first: number, end: number): Span {
    const start = this.startOf(first);
    return span(area, start, this.startOf(end) - start);
  }

  at(area: Area, rank: number): Span {
    return this.range(area, rank, rank + 1);
  }
}

/** They differ by a byte if `count` does not divide the total. */
export function evenBlocks(totalBytes: number, count: number): Blocks {
  return new BlocksByStart((rank) => Math.floor((totalBytes * rank) / count));
}

export function sizedBlocks(sizes: readonly number[]): Blocks {
  const starts = [0];
  for (const size of sizes) starts.push(starts[starts.length - 1] + size);
  return new BlocksByStart((rank) => starts[rank]);
}

/** A rank's block of an array that holds them all. */
export function blockOf(all: Uint8Array, blocks: Blocks, rank: number): Uint8Array {
  const { offset, length } = blocks.at(INPUT, rank);
  return all.subarray(offset, offset + length);
}
