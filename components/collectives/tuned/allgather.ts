import {
  INPUT,
  OUTPUT,
  span,
  type Area,
  type Blocks,
  type CollectiveCall,
  type Schedule,
  type Span,
} from '../../../framework/contracts/algorithms';

/** Bruck's algorithm, in place: what a rank holds doubles each round. */
export function allgatherByDoubling(schedule: Schedule, { blocks }: CollectiveCall): void {
  const { rank, size } = schedule;
  const wrapping = (first: number, count: number): Span[] =>
    first + count <= size
      ? [blocks.range(OUTPUT, first, first + count)]
      : [blocks.range(OUTPUT, first, size), blocks.range(OUTPUT, 0, first + count - size)];

  placeOwnBlock(schedule, blocks);
  for (let distance = 1; distance < size; distance *= 2) {
    const count = Math.min(distance, size - distance);
    const from = schedule.neighbour(distance);
    for (const part of wrapping(rank, count)) schedule.send(schedule.neighbour(-distance), part);
    for (const part of wrapping(from, count)) schedule.receive(from, part);
    schedule.wait();
  }
}

export function allgatherByRing(schedule: Schedule, { blocks }: CollectiveCall): void {
  placeOwnBlock(schedule, blocks);
  passRoundRing(schedule, blocks, OUTPUT);
}

/** Each rank starts with its own block and ends with all. Nothing is sent to `complete`, which has them already. */
export function passRoundRing(schedule: Schedule, blocks: Blocks, area: Area, complete = -1): void {
  const to = schedule.neighbour(-1);
  const from = schedule.neighbour(1);
  for (let round = 0; round < schedule.size - 1; round++) {
    if (to !== complete) schedule.send(to, blocks.at(area, schedule.neighbour(round)));
    if (schedule.rank !== complete) schedule.receive(from, blocks.at(area, schedule.neighbour(round + 1)));
    schedule.wait();
  }
}

function placeOwnBlock(schedule: Schedule, blocks: Blocks): void {
  const own = blocks.at(OUTPUT, schedule.rank);
  schedule.copy(own, span(INPUT, 0, own.length));
}
