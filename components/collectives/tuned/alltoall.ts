import {
  INPUT,
  OUTPUT,
  SCRATCH,
  span,
  type CollectiveCall,
  type Schedule,
} from '../../../framework/contracts/algorithms';

/** Enough to keep a transport busy, without every rank flooding every other. */
const PEERS_AT_ONCE = 16;

/** Bruck's algorithm: a block that must travel d ranks makes one hop for each bit of d. */
export function alltoallByHops(schedule: Schedule, { blocks }: CollectiveCall): void {
  const { rank, size } = schedule;
  const { length } = blocks.at(INPUT, rank);
  const held = Array.from({ length: size }, (_, distance) => blocks.at(INPUT, schedule.neighbour(distance)));
  schedule.copy(blocks.at(OUTPUT, rank), held[0]);
  for (let hop = 1; hop < size; hop *= 2) {
    const moving = [...held.keys()].filter((distance) => distance & hop);
    const bytes = moving.length * length;
    moving.forEach((distance, slot) => schedule.copy(span(SCRATCH, slot * length, length), held[distance]));
    schedule.send(schedule.neighbour(hop), span(SCRATCH, 0, bytes));
    schedule.receive(schedule.neighbour(-hop), span(SCRATCH, bytes, bytes));
    schedule.wait();
    moving.forEach((distance, slot) => {
      held[distance] = blocks.at(OUTPUT, schedule.neighbour(-distance));
      schedule.copy(held[distance], span(SCRATCH, bytes + slot * length, length));
    });
  }
}

export function alltoallDirectly(schedule: Schedule, { blocks: outgoing, intoBlocks: incoming }: CollectiveCall): void {
  const { rank, size } = schedule;
  const copyOwnBlock = () => schedule.copy(incoming.at(OUTPUT, rank), outgoing.at(INPUT, rank));
  for (let distance = 1; distance < size; distance++) {
    const to = schedule.neighbour(distance);
    const from = schedule.neighbour(-distance);
    schedule.send(to, outgoing.at(INPUT, to));
    // The rank's own block is copied while the last message is on its way.
    if (distance === size - 1) copyOwnBlock();
    schedule.receive(from, incoming.at(OUTPUT, from));
    if (distance % PEERS_AT_ONCE === 0) schedule.wait();
  }
  if (size === 1) copyOwnBlock();
}
