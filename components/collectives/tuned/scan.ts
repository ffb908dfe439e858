import {
  INPUT,
  OUTPUT,
  SCRATCH,
  span,
  type CollectiveCall,
  type Schedule,
  type Span,
} from '../../../framework/contracts/algorithms';
import { SLICE_BYTES } from '../base/sliced-copy';

export function scanByDoubling(schedule: Schedule, { bytes }: CollectiveCall): void {
  schedule.copy(span(OUTPUT, 0, bytes), span(INPUT, 0, bytes));
  scanFrom(schedule, 0, bytes);
}

/** The operands move up by one rank, and are then scanned. Rank 0 has no output. */
export function exscanByDoubling(schedule: Schedule, { bytes }: CollectiveCall): void {
  const { rank, size } = schedule;
  if (rank + 1 < size) passOn(schedule, rank + 1, span(INPUT, 0, bytes), rank > 0);
  if (rank === 0) return;
  schedule.receive(rank - 1, span(OUTPUT, 0, bytes));
  scanFrom(schedule, 1, bytes);
}

/** Hillis and Steele's algorithm: after round k, a rank's output covers the 2^k ranks that end with it. */
function scanFrom(schedule: Schedule, first: number, bytes: number): void {
  const { rank, size } = schedule;
  const partial = span(OUTPUT, 0, bytes);
  for (let distance = 1; distance < size - first; distance *= 2) {
    schedule.wait();
    const combines = rank - distance >= first;
    if (rank + distance < size) passOn(schedule, rank + distance, partial, combines);
    if (combines) schedule.combine(rank - distance, partial, partial);
  }
}

/** `sendCopy` copies in one go, which for long data would hold up the timers. */
function passOn(schedule: Schedule, to: number, what: Span, isOverwritten: boolean): void {
  if (!isOverwritten) return schedule.send(to, what);
  if (what.length <= SLICE_BYTES) return schedule.sendCopy(to, what);
  const copy = span(SCRATCH, 0, what.length);
  schedule.copy(copy, what);
  schedule.wait();
  schedule.send(to, copy);
}
