import type { CollectiveGroup, DirectWait } from '../../../framework/contracts/algorithms';
import type { Counter } from '../../../framework/counters';
import { loosen } from '../../../framework/shapes';
import { mismatch } from '../base/signature';

/*
 * A collective is a series of rounds. In each, every rank may fill a slot of its own, posts a cell that says so, and
 * waits for the cells of the ranks whose slots it reads. All ranks work out the same places, so none is ever read from
 * shared memory. The segment holds:
 *   a control line for each rank;
 *   the cells, a row for each round: its number, the stamp of the calls so far, and short data;
 *   two areas for the results of reductions that are split;
 *   for each rank, its slots for longer data, and scratch memory.
 * Rows and slots are used by halves. A half is free again once every rank has posted in the other, so a rank that
 * needs nothing from the others, such as the root of a broadcast, runs ahead by up to two halves.
 */
const CELL_BYTES = 128;
const CELL_WORDS = CELL_BYTES / 4;
const [ROUND, STAMP, INLINE_START] = [0, 1, 16];
const INLINE_BYTES = CELL_BYTES - INLINE_START;
const ROWS_PER_HALF = 512;
/** In a control line: whether some rank sleeps until this one posts; and for whom this one sleeps, counted from 1. */
const [IS_AWAITED, SLEEPS_FOR] = [0, 16];

const NO_ROW = -1;
const [LINE, PAGE] = [64, 4096];
/** The most that a rank writes in a round. */
export const HALF_BYTES = 128 * 1024;
export const SCRATCH_BYTES = 256 * 1024;
/** The odd page keeps the ranks' slots from competing for the same sets of a cache. */
const PART_BYTES = 2 * HALF_BYTES + SCRATCH_BYTES + PAGE;

/** V8 makes calls of `Atomics`, but on x86 plain loads already keep their order. */
const NEEDS_FENCES = process.arch !== 'x64';

/** Longer data starts in mid-page, far from where large arrays do: see memory/bytes.ts for what being near would cost. */
const resultsStart = (ranks: number) =>
  Math.ceil(((1 + 2 * ROWS_PER_HALF) * ranks * CELL_BYTES) / PAGE) * PAGE + PAGE / 2;

export function segmentBytes(ranks: number): number {
  return resultsStart(ranks) + 2 * HALF_BYTES + ranks * PART_BYTES + PAGE / 2;
}

export interface SegmentCounters {
  readonly rounds: Counter;
  readonly bytesWritten: Counter;
}

export class Segment implements DirectWait {
  readonly rank: number;
  readonly size: number;
  /** After `reserve`: rank 0's slot, the distance to each next rank's, and this rank's own. */
  slots = 0;
  stride = 0;
  ownSlot = 0;
  readonly results: number;
  readonly scratch: number;
  awaited = 0;
  /** The rest of what `isReady` waits for: the ranks before `awaitedEnd`, in a row, to post as this rank has there. */
  private awaitedEnd = 0;
  private awaitedRow = 0;
  private readonly words: Int32Array;
  /** Always odd, so that it is never the 0 of an unused cell. */
  private round = 1;
  private stamp = 0;
  private half = 0;
  private rowsUsed = 0;
  private bytesUsed = 0;
  /** The first word of the row that was last reserved. */
  private row = 0;
  private readonly policy: CollectiveGroup['policy'];
  private readonly rounds: Counter;
  private readonly bytesWritten: Counter;

  constructor(
    private readonly group: CollectiveGroup,
    readonly buffer: ArrayBuffer,
    counters: SegmentCounters,
  ) {
    ({ rank: this.rank, size: this.size, policy: this.policy } = group);
    ({ rounds: this.rounds, bytesWritten: this.bytesWritten } = counters);
    this.words = new Int32Array(buffer);
    this.results = resultsStart(this.size) | 0;
    this.scratch = this.results + 2 * HALF_BYTES + this.rank * PART_BYTES + 2 * HALF_BYTES;
    loosen(this);
  }

  /** Begins a round with slots of up to `HALF_BYTES`. On false, call it again once `isReady`. */
  reserve(bytes: number): boolean {
    const lines = (bytes + LINE - 1) & -LINE;
    const span = bytes > INLINE_BYTES ? lines : 0;
    if ((this.rowsUsed === ROWS_PER_HALF || this.bytesUsed + span > HALF_BYTES) && !this.changeHalves()) return false;
    const { half, rowsUsed, bytesUsed } = this;
    const row = (1 + half * ROWS_PER_HALF + rowsUsed) * this.size * CELL_WORDS;
    // Both are worked out for every length, since V8 throws compiled code away at a step that it has not seen taken.
    const inRow = 4 * row + INLINE_START;
    const inParts = this.results + (2 + half) * HALF_BYTES + bytesUsed;
    this.row = row;
    this.slots = span === 0 ? inRow : inParts;
    this.stride = span === 0 ? CELL_BYTES : PART_BYTES;
    this.ownSlot = this.slots + this.rank * this.stride;
    this.rowsUsed = rowsUsed + 1;
    this.bytesUsed = bytesUsed + span;
    return true;
  }

  /**
   * Says that this rank has written so many bytes of its slot, and is done with all earlier rounds. Returns whether the
   * ranks from `first` up to `end` have said so too. `isMutual` means that every rank waits for every other.
   */
  post(stamp: number, written: number, first: number, end: number, isMutual: boolean): boolean {
    const { words, row, rank } = this;
    const cell = row + rank * CELL_WORDS;
    const round = (this.round + 2) | 0;
    // A difference that no rank has looked at stays in all later stamps.
    const chained = Math.imul(this.stamp ^ stamp, 0x01000193);
    words[cell + STAMP] = chained;
    // This store is a full fence, so either a rank sees the cell before it sleeps, or we see that it sleeps.
    Atomics.store(words, cell + ROUND, round);
    if ((NEEDS_FENCES ? Atomics.load(words, rank * CELL_WORDS) : words[rank * CELL_WORDS + IS_AWAITED]) !== 0)
      this.wakeSleepers();
    this.round = round;
    this.stamp = chained;
    this.rounds.value++;
    this.bytesWritten.value += written;
    this.awaitedRow = row;
    this.awaited = first;
    this.awaitedEnd = end;
    // After a mutual round the other half is free. Changing to it keeps a loop of them within a few lines of memory.
    const kept = isMutual ? 0 : 1;
    this.half ^= 1 - kept;
    this.rowsUsed *= kept;
    this.bytesUsed *= kept;
    return this.isReady(this.policy.spins);
  }

  isReady(spins: number): boolean {
    'no inline';
    const { words, awaitedRow, awaitedEnd } = this;
    const own = awaitedRow + this.rank * CELL_WORDS;
    const round = words[own + ROUND];
    const stamp = words[own + STAMP];
    for (let rank = this.awaited; rank < awaitedEnd; rank++) {
      const cell = awaitedRow + rank * CELL_WORDS;
      this.awaited = rank;
      for (let spin = 0; words[cell + ROUND] !== round; spin++) if (spin === spins) return false;
      if (NEEDS_FENCES) Atomics.load(words, cell + ROUND);
      if (words[cell + STAMP] !== stamp) throw mismatch(rank, this.rank);
    }
    return true;
  }

  requestWakeUp(): void {
    Atomics.store(this.words, this.rank * CELL_WORDS + SLEEPS_FOR, this.awaited + 1);
    Atomics.store(this.words, this.awaited * CELL_WORDS + IS_AWAITED, 1);
    // Keeps the caller's next look from being made before the request.
    Atomics.load(this.words, this.awaitedRow + this.awaited * CELL_WORDS + ROUND);
  }

  /** Takes back the cell of a round that has not ended, so that a rank which comes late waits, and hears why. */
  abandon(): void {
    if (this.awaitedRow === this.row) Atomics.store(this.words, this.row + this.rank * CELL_WORDS + ROUND, 0);
  }

  private changeHalves(): boolean {
    'no inline';
    this.row = NO_ROW;
    this.awaitedRow = (1 + this.half * ROWS_PER_HALF) * this.size * CELL_WORDS;
    this.awaited = 0;
    this.awaitedEnd = this.size;
    if (!this.isReady(this.policy.spins)) return false;
    this.half ^= 1;
    this.rowsUsed = this.bytesUsed = 0;
    return true;
  }

  private wakeSleepers(): void {
    'no inline';
    const { words, rank, size } = this;
    Atomics.store(words, rank * CELL_WORDS + IS_AWAITED, 0);
    for (let other = 0; other < size; other++) {
      const at = other * CELL_WORDS + SLEEPS_FOR;
      if (Atomics.load(words, at) === rank + 1 && Atomics.compareExchange(words, at, rank + 1, 0) === rank + 1)
        this.group.wake(other);
    }
  }
}
