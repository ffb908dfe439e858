import type { CollectiveCall, Continuation, Direct } from '../../../framework/contracts/algorithms';
import type { ElementType, TypedArray } from '../../../framework/contracts/memory';
import { copyElements } from '../../../framework/memory/elements';
import { VectorUnit } from '../base/vector-unit';
import { INBOX, NO_REDUCTION, OUTBOX } from './layout';
import type { Segment } from './segment';

/** It is apart from the others so that V8 does not compile their function without its copies. */
export function barrier({ group: { size, policy }, rounds: { oneRound: run } }: Segment): Direct['start'] {
  const start = (input: TypedArray, output: TypedArray, stamp: number): Continuation | null => {
    const isDone = run.call(undefined, stamp, policy.spins, 0, 0, 0, size, 1, 0, 0, NO_REDUCTION);
    return isDone ? null : start.bind(null, input, output, stamp);
  };
  return start;
}

/** Any other short call. A rank that wants the result of a reduction works all of it out. */
export function oneRound(segment: Segment, call: CollectiveCall, { shift, View }: ElementType): Direct['start'] {
  const { kind, bytes, root, reducer } = call;
  const { rank, size, policy } = segment.group;
  const isRoot = rank === root;
  const slotBytes = kind === 'alltoall' ? size * bytes : bytes;
  const written = kind === 'broadcast' && !isRoot ? 0 : slotBytes;
  const isMutual = kind === 'broadcast' || kind === 'reduce' ? 0 : 1;
  // It reads `length` bytes, from `skip` on, of the slots from `first` up to `end`.
  const reads = isMutual || isRoot === (kind === 'reduce');
  const first = kind === 'broadcast' ? root : 0;
  const end = !reads ? first : kind === 'broadcast' ? root + 1 : size;
  const skip = kind === 'alltoall' ? rank * bytes : 0;
  const length = reads ? bytes : 0;
  const kernel = reducer ? VectorUnit.indexOf(reducer) : NO_REDUCTION;
  const inbox = new View(segment.buffer, segment.ownPart + INBOX, written >> shift);
  const outbox = new View(
    segment.buffer,
    segment.ownPart + OUTBOX,
    (reducer ? length : length * (end - first)) >> shift,
  );
  const run = segment.rounds.oneRound;

  // Without an input, it carries on where it had to wait.
  const start = (input: TypedArray | null, output: TypedArray, stamp: number): Continuation | null => {
    'no inline';
    if (written > 0 && input !== null) copyElements.call(inbox, input);
    segment.reducer = reducer;
    segment.hasTakenInput = true;
    if (run.call(undefined, stamp, policy.spins, slotBytes, written, first, end, isMutual, skip, length, kernel) === 0)
      return start.bind(null, null, output, stamp);
    if (length > 0) copyElements.call(output, outbox);
    return null;
  };
  return start;
}
