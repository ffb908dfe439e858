/*
 * A collective is a series of rounds. In each, every rank may fill a slot of its own, posts a cell that says so, and
 * waits for the cells of the ranks whose slots it reads. All ranks work out the same places, so none is ever read from
 * shared memory. A segment holds:
 *   a row of control cells, which say who sleeps;
 *   a row of cells for each round: its number, a stamp of the calls so far, whether the rank declines, and slots for short data;
 *   two areas for the results of reductions that are sliced;
 *   a part for each rank: its slots for longer data, and memory of its own.
 * Rows and slots are used by halves. A half is free again once every rank has posted in the other, so a rank that
 * needs nothing from the others, such as the root of a broadcast, runs ahead by one half at least.
 */
export const LINE = 64;
export const PAGE = 4096;

/** Two lines, since processors fetch them in pairs. */
export const CELL_BYTES = 2 * LINE;
export const [ROUND, STAMP, DECLINES, INLINE_SLOT] = [0, 4, 8, 16];
/** In a control cell: whether some rank sleeps until this one posts; and for whom this one sleeps, counted from 1. */
export const [IS_AWAITED, SLEEPS_FOR] = [0, LINE];
export const ROWS_PER_HALF = 512;
/** The most that a rank writes in a round. */
export const HALF_BYTES = 128 * 1024;

/** The most that goes in to a call of one round, and out of it. */
export const ONE_ROUND_BYTES = 16 * 1024;
/** A rank's own memory, from the start of its part. */
export const INBOX = 2 * HALF_BYTES;
export const OUTBOX = INBOX + ONE_ROUND_BYTES;
/** The odd page keeps the ranks' slots from competing for the same sets of a cache. */
export const TEMPORARIES = OUTBOX + ONE_ROUND_BYTES + PAGE;
export const PART_BYTES = TEMPORARIES + 2 * HALF_BYTES;

/** In place of a kernel's index, of which -1 means the reducer's own `combine`. */
export const NO_REDUCTION = -2;

/** In place of the bytes that a rank has written. */
export const DECLINED = -1;

export function layoutOf(ranks: number) {
  const rowBytes = ranks * CELL_BYTES;
  // Longer data starts in mid-page, far from where large arrays do: see memory/bytes.ts for what being near would cost.
  const results = Math.ceil(((1 + 2 * ROWS_PER_HALF) * rowBytes) / PAGE) * PAGE + PAGE / 2;
  const parts = results + 2 * HALF_BYTES;
  return { rowBytes, results, parts, bytes: parts + ranks * PART_BYTES + PAGE / 2 };
}
