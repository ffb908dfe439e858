import { defineComponent, INPUT, OUTPUT, param, span } from 'rankwire/component';
import type { Area, CollectiveCall, Schedule } from 'rankwire/component';

/**
 * The data is cut into a piece for each rank. Each piece goes once round the ring to be reduced, and once more to be
 * handed out. That takes 2(n - 1) steps, but a rank only ever talks to its two neighbours.
 */
function ringAllreduce(schedule: Schedule, { bytes, reducer }: CollectiveCall): void {
  const { size } = schedule;
  const { elementSize } = reducer!;
  const startOf = (piece: number) => Math.floor(((bytes / elementSize) * piece) / size) * elementSize;
  const pieceOf = (area: Area, distance: number) => {
    const piece = schedule.neighbour(distance);
    return span(area, startOf(piece), startOf(piece + 1) - startOf(piece));
  };
  const [next, previous] = [schedule.neighbour(1), schedule.neighbour(-1)];

  for (let step = 0; step < size - 1; step++) {
    schedule.send(next, pieceOf(step === 0 ? INPUT : OUTPUT, -step));
    schedule.combine(previous, pieceOf(OUTPUT, -step - 1), pieceOf(INPUT, -step - 1));
    schedule.wait();
  }
  for (let step = 0; step < size - 1; step++) {
    schedule.send(next, pieceOf(OUTPUT, 1 - step));
    schedule.receive(previous, pieceOf(OUTPUT, -step));
    schedule.wait();
  }
}

export default defineComponent({
  framework: 'collectives',
  name: 'ring',
  description: 'A ring allreduce for long data',
  priority: 80,
  params: { minimum: param.size({ default: '4k', help: 'Shorter data is left to other components.' }) },
  open: ({ params }) => ({
    offer: (group) => ({
      select({ kind, bytes, reducer }) {
        // A piece's operands meet in the order of the ring, which is not that of the ranks.
        const fits = kind === 'allreduce' && group.size > 1 && bytes >= params.minimum && reducer!.isCommutative;
        return fits ? { name: 'ring', schedule: ringAllreduce } : null;
      },
    }),
  }),
});
