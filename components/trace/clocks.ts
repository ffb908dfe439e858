import { performance } from 'node:perf_hooks';
import type { Communicator } from '../../framework/api/communicator';

const ROUND_TRIPS = 20;

/** The quickest of Node's clocks to read, in milliseconds from the start of this process. */
export const clock = (): number => performance.now();

/** The host's monotonic clock, which all of its processes share, in milliseconds. */
const hostClock = () => Number(process.hrtime.bigint()) / 1e6;

/** In a binomial tree: the parent first, unless this is rank 0, and then the children. */
export function neighboursOf(rank: number, size: number): number[] {
  const span = rank === 0 ? 1 : 2 ** (32 - Math.clz32(rank));
  const neighbours = rank === 0 ? [] : [rank - span / 2];
  for (let step = span; rank + step < size; step *= 2) neighbours.push(rank + step);
  return neighbours;
}

/** A collective that gives the moment at which rank 0 called it, by this rank's `clock()`. */
export async function findOrigin(world: Communicator): Promise<number> {
  const children = neighboursOf(world.rank, world.size);
  const origin = world.rank === 0 ? hostClock() : await askParent(world, children.shift()!);
  const answer = new Float64Array(2);
  for (const child of children) {
    for (let trip = 0; trip < ROUND_TRIPS; trip++) {
      await world.recv(answer, { from: child });
      await world.send(Float64Array.of(hostClock(), origin), { to: child });
    }
  }
  // Each reading is late by a little, and the least late is the best.
  const lead = Math.min(...Array.from({ length: ROUND_TRIPS }, () => -clock() + hostClock()));
  return origin - lead;
}

/** Cristian's method: the parent read its clock at some moment of each round trip, which bounds how far it is ahead. */
async function askParent(world: Communicator, parent: number): Promise<number> {
  const answer = new Float64Array(2);
  let [least, most] = [-Infinity, Infinity];
  for (let trip = 0; trip < ROUND_TRIPS; trip++) {
    const askedAt = hostClock();
    await world.send(answer, { to: parent });
    await world.recv(answer, { from: parent });
    least = Math.max(least, answer[0] - hostClock());
    most = Math.min(most, answer[0] - askedAt);
  }
  // On one host the clock is the same, and an estimate could only be worse.
  const ahead = least <= 0 && most >= 0 ? 0 : (least + most) / 2;
  return answer[1] - ahead;
}
