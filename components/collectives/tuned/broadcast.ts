import {
  INPUT,
  OUTPUT,
  span,
  type CollectiveCall,
  type Schedule,
  type Span,
} from '../../../framework/contracts/algorithms';
import { evenBlocks } from '../base/blocks';
import { passRoundRing } from './allgather';
import { treeNode, type Subtree, type TreeNode } from './tree';

function passDown(schedule: Schedule, node: TreeNode, spanOf: (subtree: Subtree) => Span): void {
  if (node.parent !== null) schedule.receive(node.parent, spanOf(node));
  schedule.wait();
  for (const child of node.children) schedule.send(child.rank, spanOf(child));
}

export function broadcastByTree(schedule: Schedule, { bytes, root }: CollectiveCall): void {
  const all = span(schedule.rank === root ? INPUT : OUTPUT, 0, bytes);
  passDown(schedule, treeNode(schedule, root), () => all);
}

/** Van de Geijn's algorithm: scatter, then allgather. No rank sends the data more than twice. */
export function broadcastByRing(schedule: Schedule, call: CollectiveCall): void {
  if (schedule.size <= 2) return broadcastByTree(schedule, call);
  const { bytes, root } = call;
  const area = schedule.rank === root ? INPUT : OUTPUT;
  const blocks = evenBlocks(bytes, schedule.size);
  passDown(schedule, treeNode(schedule, root), ({ first, end }) => blocks.range(area, first, end));
  schedule.wait();
  passRoundRing(schedule, blocks, area, root);
}
