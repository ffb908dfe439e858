import type { Datatype, Placement, Shape } from '../../../framework/datatype';
import { countOf, itemsOf, offsetOf, pieceOf } from '../../../framework/datatype/pieces';

/** Up to this many runs are each given a driver call, however short they are. */
const FEW_RUNS = 4;
/** From this mean length on, a run repays a driver call of its own. */
export const LONG_RUN_BYTES = 16 * 1024;
/** From this width on, a 2-D copy runs at full speed. */
const WIDE_ROW_BYTES = 256;

const runCounts = new WeakMap<Shape, number>();
const lastVerdicts = new WeakMap<Datatype, { count: number; overlaps: boolean }>();

function runsIn(shape: Shape): number {
  if (shape.kind === 'run') return 1;
  if (shape.kind !== 'sequence') return countOf(shape) * runsIn(shape.body);
  const runs = runCounts.get(shape) ?? shape.parts.reduce((sum, part) => sum + runsIn(part), 0);
  runCounts.set(shape, runs);
  return runs;
}

/** Whether the driver's copies would be slow on it, by their number or by the width of their rows. */
export function isThinOrIrregular(placement: Placement, maxPitch: number): boolean {
  const items = itemsOf(placement);
  const runs = runsIn(items);
  if (runs <= FEW_RUNS || items.size / runs >= LONG_RUN_BYTES) return false;
  if (items.kind !== 'loop' || items.body.kind !== 'run') return true;
  return items.body.size < WIDE_ROW_BYTES || items.stride < items.body.size || items.stride > maxPitch;
}

/** Whether it lists a byte twice. Threads that write such a layout would race, where the later value has to win. */
export function overlapsItself(placement: Placement): boolean {
  const { type, count, size, start, end } = placement;
  if (size > end - start) return true;
  if (lastVerdicts.get(type)?.count !== count) {
    const items = itemsOf(placement);
    lastVerdicts.set(type, { count, overlaps: !isNestedApart(items) && disjointSpanOf(items) === null });
  }
  return lastVerdicts.get(type)!.overlaps;
}

/** Proves most layouts disjoint without listing their runs: taken by stride, each loop steps over all the inner ones. */
function isNestedApart(shape: Shape): boolean {
  const loops = [];
  for (; shape.kind === 'loop'; shape = shape.body) loops.push({ step: Math.abs(shape.stride), count: shape.count });
  let span = disjointSpanOf(shape) ?? Infinity;
  for (const { step, count } of loops.sort((a, b) => a.step - b.step)) {
    if (step < span) return false;
    span += step * (count - 1);
  }
  return span < Infinity;
}

/** The distance from its lowest byte to its end, or null if two of its runs overlap. */
function disjointSpanOf(whole: Shape): number | null {
  const runs = runsIn(whole);
  const [starts, ends] = [new Float64Array(runs), new Float64Array(runs)];
  let listed = 0;
  const list = (shape: Shape, offset: number): void => {
    if (shape.kind === 'run') {
      starts[listed] = offset;
      ends[listed++] = offset + shape.size;
    } else for (let i = 0; i < countOf(shape); i++) list(pieceOf(shape, i), offset + offsetOf(shape, i));
  };
  list(whole, 0);
  starts.sort();
  ends.sort();
  return starts.some((start, i) => i > 0 && start < ends[i - 1]) ? null : ends[runs - 1] - starts[0];
}
