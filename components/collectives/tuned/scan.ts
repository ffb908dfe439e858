import { INPUT, OUTPUT, span, type CollectiveCall, type Schedule } from '../../../framework/contracts/algorithms';

export function scanByDoubling(schedule: Schedule, { bytes }: CollectiveCall): void {
  schedule.copy(span(OUTPUT, 0, bytes), span(INPUT, 0, bytes));
  scanFrom(schedule, 0, bytes);
}

/** The operands move up by one rank, and are then scanned. Rank 0 has no output. */
export function exscanByDoubling(schedule: Schedule, { bytes }: CollectiveCall): void {
  const { rank, size } = schedule;
  if (rank + 1 < size) schedule.sendCopy(rank + 1, span(INPUT, 0, bytes));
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
    if (rank + distance < size) schedule.sendCopy(rank + distance, partial);
    if (rank - distance >= first) schedule.combine(rank - distance, partial, partial);
  }
}
