import { roundUp } from '../../../framework/platform/mapping';
import type { VectorKernel } from '../base/vector-memory';
import type { Segment } from './segment';

/** Reduces `length` bytes of every rank's slot, from `skip` on, into `target`. */
export type Fold = (target: number, skip: number, length: number) => void;

/**
 * Brackets the operands as tuned does, so that the bits of a result do not depend on which of the two serves a call:
 * spare ranks fold into their neighbours until a power of two remains, and those combine as a binary tree.
 * Temporaries lie in the scratch memory, after `longest` bytes that are left to the caller.
 */
export function foldOf(segment: Segment, kernel: VectorKernel, longest: number): Fold {
  const { size, scratch } = segment;
  const corners = 2 ** Math.floor(Math.log2(size));
  const pairs = size - corners;
  const room = roundUp(longest, 64);
  /** Triples of a target and two operands. Each is a rank or, negated, the place of a temporary. */
  const steps: number[] = [];
  const plan = (first: number, count: number, depth: number): number => {
    if (count === 1 && first >= pairs) return first + pairs;
    const half = count >> 1;
    const left = count === 1 ? 2 * first : plan(first, half, depth);
    const right = count === 1 ? 2 * first + 1 : plan(first + half, half, depth + 1);
    const temporary = -(scratch + depth * room);
    steps.push(temporary, left, right);
    return temporary;
  };
  plan(0, corners, 1);
  const triples = Int32Array.from(steps);

  return (target, skip, length) => {
    const { stride } = segment;
    const first = segment.slots + skip;
    for (let at = 0; at < triples.length; at += 3) {
      const left = triples[at + 1];
      const right = triples[at + 2];
      const into = at + 3 === triples.length ? target : -triples[at];
      kernel(into, left < 0 ? -left : first + left * stride, right < 0 ? -right : first + right * stride, length);
    }
  };
}
