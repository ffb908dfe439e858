import type { Schedule } from '../../../framework/contracts/algorithms';
import { NOTHING } from '../base/schedule';

/** Dissemination: after round k a rank has heard, at first or second hand, from the 2^k ranks after it. */
export function barrier(schedule: Schedule): void {
  for (let distance = 1; distance < schedule.size; distance *= 2) {
    schedule.send(schedule.neighbour(-distance), NOTHING);
    schedule.receive(schedule.neighbour(distance), NOTHING);
    schedule.wait();
  }
}
