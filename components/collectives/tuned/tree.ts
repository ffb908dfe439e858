/** A rank, and the ranks from `first` up to `end` that hang from it, itself included. */
export interface Subtree {
  readonly rank: number;
  readonly first: number;
  readonly end: number;
}

export interface TreeNode extends Subtree {
  /** Null at the root. */
  readonly parent: number | null;
  /** The largest first. */
  readonly children: readonly Subtree[];
}

/** A binomial tree made by halving the range of ranks, so that a subtree's blocks are adjacent whatever the root. */
export function treeNode({ rank, size }: { rank: number; size: number }, root: number): TreeNode {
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
