import {
  INPUT,
  OUTPUT,
  SCRATCH,
  span,
  type Area,
  type CollectiveCall,
  type Schedule,
  type Span,
} from '../../../framework/contracts/algorithms';

/**
 * All these algorithms bracket the operands alike: spare ranks fold into their neighbours until a power of two remains,
 * and those combine at distances 1, 2, 4... So operands stay in rank order, and the bits of a result depend on neither
 * the algorithm nor the root.
 */
class Hypercube {
  readonly distances: number[] = [];
  /** The other rank of this one's pair, if it is in one. */
  readonly twin: number | null;
  /** False for a rank that has handed its operand to its twin. */
  readonly takesPart: boolean;
  private readonly pairs: number;
  private readonly corner: number;
  private holding: Area = INPUT;

  /** Begins the schedule with the folding. Without a root, every rank has an output. */
  constructor(
    private readonly schedule: Schedule,
    private readonly bytes: number,
    private readonly root: number | null,
    /** Where partial results go. */
    readonly work: Area = root === null || root === schedule.rank ? OUTPUT : SCRATCH,
  ) {
    const { rank, size } = schedule;
    for (let distance = 1; distance * 2 <= size; distance *= 2) this.distances.push(distance);
    this.pairs = size - 2 ** this.distances.length;
    this.corner = this.cornerOf(rank);
    this.twin = rank < 2 * this.pairs ? rank ^ 1 : null;
    this.takesPart = this.rankAt(this.corner) === rank;

    if (size === 1) schedule.copy(span(work, 0, bytes), this.held());
    if (this.twin === null) return;
    if (this.takesPart) this.combine(this.twin);
    else schedule.send(this.twin, this.held());
    schedule.wait();
  }

  partner(distance: number): number {
    return this.rankAt(this.corner ^ distance);
  }

  isLower(distance: number): boolean {
    return (this.corner & distance) === 0;
  }

  /** Whether the partner at `distance` is nearer to the root. */
  facesRoot(distance: number): boolean {
    return ((this.corner ^ this.cornerOf(this.root!)) & distance) !== 0;
  }

  /** Part of this rank's partial result. */
  held(offset = 0, length = this.bytes): Span {
    return span(this.holding, offset, length);
  }

  combine(from: number, offset = 0, length = this.bytes): void {
    this.schedule.combine(from, span(this.work, offset, length), this.held(offset, length));
    this.schedule.wait();
    this.holding = this.work;
  }

  /** Gives the result to the ranks that were folded away. */
  unfold(): void {
    if (this.twin === null) return;
    if (this.takesPart) this.schedule.send(this.twin, this.held());
    else this.schedule.receive(this.twin, span(OUTPUT, 0, this.bytes));
  }

  private cornerOf(rank: number): number {
    return rank < 2 * this.pairs ? rank >> 1 : rank - this.pairs;
  }

  rankAt(corner: number): number {
    if (corner >= this.pairs) return corner + this.pairs;
    return this.root === 2 * corner + 1 ? this.root : 2 * corner;
  }
}

interface Halving {
  readonly distance: number;
  readonly kept: Span;
  readonly given: Span;
}

function halvesOf({ area, offset, length }: Span, elementSize: number): [lower: Span, upper: Span] {
  const half = Math.floor(length / elementSize / 2) * elementSize;
  return [span(area, offset, half), span(area, offset + half, length - half)];
}

/** Leaves each corner with one finished piece of the result, and returns the halvings, the last first. */
function halve(schedule: Schedule, cube: Hypercube, bytes: number, elementSize: number): Halving[] {
  const halvings: Halving[] = [];
  let piece = span(cube.work, 0, bytes);
  for (const distance of cube.distances) {
    const [lower, upper] = halvesOf(piece, elementSize);
    const [kept, given] = cube.isLower(distance) ? [lower, upper] : [upper, lower];
    schedule.send(cube.partner(distance), cube.held(given.offset, given.length));
    cube.combine(cube.partner(distance), kept.offset, kept.length);
    halvings.unshift({ distance, kept, given });
    piece = kept;
  }
  return halvings;
}

export function allreduceByDoubling(schedule: Schedule, { bytes }: CollectiveCall): void {
  const cube = new Hypercube(schedule, bytes, null);
  for (const distance of cube.takesPart ? cube.distances : []) {
    schedule.sendCopy(cube.partner(distance), cube.held());
    cube.combine(cube.partner(distance));
  }
  cube.unfold();
}

/** Rabenseifner's algorithm: reduce-scatter, then allgather. */
export function allreduceByHalving(schedule: Schedule, { bytes, reducer }: CollectiveCall): void {
  const cube = new Hypercube(schedule, bytes, null);
  for (const { distance, kept, given } of cube.takesPart ? halve(schedule, cube, bytes, reducer!.elementSize) : []) {
    schedule.send(cube.partner(distance), kept);
    schedule.receive(cube.partner(distance), given);
    schedule.wait();
  }
  cube.unfold();
}

export function reduceByTree(schedule: Schedule, { bytes, root }: CollectiveCall): void {
  const cube = new Hypercube(schedule, bytes, root);
  if (!cube.takesPart) return;
  for (const distance of cube.distances) {
    if (cube.facesRoot(distance)) return schedule.send(cube.partner(distance), cube.held());
    cube.combine(cube.partner(distance));
  }
}

/** Rabenseifner's algorithm: reduce-scatter, then gather. */
export function reduceByHalving(schedule: Schedule, { bytes, reducer, root }: CollectiveCall): void {
  const cube = new Hypercube(schedule, bytes, root);
  if (!cube.takesPart) return;
  for (const { distance, kept, given } of halve(schedule, cube, bytes, reducer!.elementSize)) {
    if (cube.facesRoot(distance)) return schedule.send(cube.partner(distance), kept);
    schedule.receive(cube.partner(distance), given);
    schedule.wait();
  }
}

/** After the halving, each corner hands the parts of its piece to the ranks whose blocks they lie in. */
export function reduceScatterByHalving(schedule: Schedule, { bytes, reducer, blocks }: CollectiveCall): void {
  const { rank, size } = schedule;
  const { elementSize } = reducer!;
  const cube = new Hypercube(schedule, bytes, null, SCRATCH);
  const whole = span(SCRATCH, 0, bytes);
  const own = blocks.at(SCRATCH, rank);
  if (cube.takesPart) {
    const piece = halve(schedule, cube, bytes, elementSize)[0]?.kept ?? whole;
    for (let to = 0; to < size; to++) {
      const part = overlapOf(piece, blocks.at(SCRATCH, to));
      if (part !== null && to !== rank) schedule.send(to, part);
    }
  }
  for (let corner = 0; corner < 2 ** cube.distances.length; corner++) {
    let piece = whole;
    for (const distance of cube.distances) piece = halvesOf(piece, elementSize)[corner & distance ? 1 : 0];
    const part = overlapOf(piece, own);
    if (part === null) continue;
    const into = span(OUTPUT, part.offset - own.offset, part.length);
    if (cube.rankAt(corner) === rank) schedule.copy(into, part);
    else schedule.receive(cube.rankAt(corner), into);
  }
}

function overlapOf(a: Span, b: Span): Span | null {
  const start = Math.max(a.offset, b.offset);
  const end = Math.min(a.offset + a.length, b.offset + b.length);
  return end > start ? span(a.area, start, end - start) : null;
}
