import { INPUT, NOTHING, OUTPUT, SCRATCH, span, type Schedule, type Span } from '../schedule';
import { passRoundRing } from './allgather';
import { Blocks, type Shape } from './shape';

/** A rank, and the ranks from `first` up to `end` that hang from it, itself included. */
interface Subtree {
  readonly rank: number;
  readonly first: number;
  readonly end: number;
}

interface TreeNode extends Subtree {
  /** Null at the root. */
  readonly parent: number | null;
  /** The largest first. */
  readonly children: readonly Subtree[];
}

/** A binomial tree made by halving the range of ranks, so that a subtree's blocks are adjacent whatever the root. */
function treeNode({ rank, size }: Schedule, root: number): TreeNode {
  let node = { rank: root, first: 0, end: size, parent: null as number | null, children: [] as Subtree[] };
  for (let first = 0, end = size; end - first > 1;) {
    const middle = (first + end) >>> 1;
    const child = node.rank < middle ? { rank: middle, first: middle, end } : { rank: first, first, end: middle };
    if (rank >= child.first && rank < child.end) node = { ...child, parent: node.rank, children: [] };
    else node.children.push(child);
    if (rank < middle) end = middle;
    else first = middle;
  }
  return node;
}

function passDown(schedule: Schedule, node: TreeNode, spanOf: (subtree: Subtree) => Span): void {
  if (node.parent !== null) schedule.receive(node.parent, spanOf(node));
  schedule.wait();
  for (const child of node.children) schedule.send(child.rank, spanOf(child));
}

function passUp(schedule: Schedule, node: TreeNode, spanOf: (subtree: Subtree) => Span): void {
  for (const child of node.children) schedule.receive(child.rank, spanOf(child));
  schedule.wait();
  if (node.parent !== null) schedule.send(node.parent, spanOf(node));
}

export function broadcastByTree(schedule: Schedule, { bytes, root }: Shape): void {
  const all = span(schedule.rank === root ? INPUT : OUTPUT, 0, bytes);
  passDown(schedule, treeNode(schedule, root), () => all);
}

/** Van de Geijn's algorithm: scatter, then allgather. No rank sends the data more than twice. */
export function broadcastByRing(schedule: Schedule, shape: Shape): void {
  if (schedule.size <= 2) return broadcastByTree(schedule, shape);
  const { bytes, root } = shape;
  const area = schedule.rank === root ? INPUT : OUTPUT;
  const blocks = Blocks.evenly(bytes, schedule.size);
  passDown(schedule, treeNode(schedule, root), ({ first, end }) => blocks.range(area, first, end));
  schedule.wait();
  passRoundRing(schedule, blocks, area, root);
}

export function gatherByTree(schedule: Schedule, { blocks, root }: Shape): void {
  const node = treeNode(schedule, root);
  const area = node.parent === null ? OUTPUT : SCRATCH;
  const own = blocks.range(area, node.rank, node.rank + 1, node.first);
  schedule.copy(own, span(INPUT, 0, own.length));
  passUp(schedule, node, ({ first, end }) => blocks.range(area, first, end, node.first));
}

export function scatterByTree(schedule: Schedule, { blocks, root }: Shape): void {
  const node = treeNode(schedule, root);
  const area = node.parent === null ? INPUT : SCRATCH;
  const own = blocks.range(area, node.rank, node.rank + 1, node.first);
  passDown(schedule, node, ({ first, end }) => blocks.range(area, first, end, node.first));
  schedule.copy(span(OUTPUT, 0, own.length), own);
}

/** Empty messages climb the tree first, to meet any rank whose size made it choose `gatherByTree`. */
export function gatherDirectly(schedule: Schedule, { blocks, root }: Shape): void {
  const own = span(INPUT, 0, blocks.at(OUTPUT, schedule.rank).length);
  passUp(schedule, treeNode(schedule, root), () => NOTHING);
  if (schedule.rank !== root) return schedule.send(root, own);
  for (const rank of othersOf(schedule)) schedule.receive(rank, blocks.at(OUTPUT, rank));
  schedule.copy(blocks.at(OUTPUT, root), own);
}

/** Empty messages descend the tree first, to meet any rank whose size made it choose `scatterByTree`. */
export function scatterDirectly(schedule: Schedule, { blocks, root }: Shape): void {
  const own = span(OUTPUT, 0, blocks.at(INPUT, schedule.rank).length);
  passDown(schedule, treeNode(schedule, root), () => NOTHING);
  if (schedule.rank !== root) return schedule.receive(root, own);
  for (const rank of othersOf(schedule)) schedule.send(rank, blocks.at(INPUT, rank));
  schedule.copy(own, blocks.at(INPUT, root));
}

function othersOf(schedule: Schedule): number[] {
  return Array.from({ length: schedule.size - 1 }, (_, index) => schedule.neighbour(index + 1));
}
