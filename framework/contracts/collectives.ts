import type { RankwireError } from '../errors';
import type { Token } from './component';
import type { ElementName, Payload } from './memory';
import type { Group } from './peers';
import type { Operation } from './progress';

const REDUCTION_KINDS = ['reduce', 'allreduce', 'scan', 'exscan', 'reduceScatter'] as const;
export const COLLECTIVE_KINDS = [
  'barrier',
  'broadcast',
  'gather',
  'scatter',
  'allgather',
  'alltoall',
  ...REDUCTION_KINDS,
] as const;
export type ReductionKind = (typeof REDUCTION_KINDS)[number];
export type CollectiveKind = (typeof COLLECTIVE_KINDS)[number];

export function isReduction(kind: CollectiveKind): kind is ReductionKind {
  return (REDUCTION_KINDS as readonly string[]).includes(kind);
}

export type ReduceOpName = 'sum' | 'product' | 'min' | 'max' | 'and' | 'or' | 'xor' | 'minloc' | 'maxloc';
/** Must be pure and associative. It need not be commutative: `left` always comes from the lower ranks. */
export type ReduceFunction<T = number> = (left: T, right: T) => T;
export type ReduceOp = ReduceOpName | ReduceFunction<number> | ReduceFunction<bigint>;
/** Like a `ReduceFunction`, on arrays of `recordLength` elements. It may change either, and return it. */
export type RecordFunction<T = Float64Array> = (left: T, right: T) => ArrayLike<number> | ArrayLike<bigint>;

/** One operator on one type of element. */
export interface Reducer {
  readonly op: ReduceOp | RecordFunction<never>;
  readonly element: ElementName;
  /** The bytes of what the operator takes: one element, or one record of them. Data is cut only at multiples. */
  readonly elementSize: number;
  /** False for a program's function, whose operands must be combined in rank order. */
  readonly isCommutative: boolean;
  /** Stands for the operator and the type, and is the same on every rank. */
  readonly id: number;
  /** Element by element, at any alignment, over `length` bytes. The target may be the very range of an operand. */
  combine(
    target: Uint8Array,
    targetOffset: number,
    left: Uint8Array,
    leftOffset: number,
    right: Uint8Array,
    rightOffset: number,
    length: number,
  ): void;
  /** `combine` for short ranges that are used again and again, with nothing left to prepare. Null if that gains nothing. */
  bind(target: Uint8Array, mine: Uint8Array, otherIsLeft: boolean): BoundReduction | null;
}

export type BoundReduction = (other: Uint8Array, offset: number) => void;

/** One rank's side of a call. A buffer that the rank has no use for is null. */
export interface Operands {
  readonly input: Payload | null;
  /** In a reduction it may be `input` itself. */
  readonly output: Payload | null;
  readonly root?: number;
  readonly reducer?: Reducer;
  /** The bytes of each rank's block, if they differ. In a gather or scatter only the root has them. */
  readonly sizes?: readonly number[];
  /** For an alltoall with `sizes`: those of the blocks that arrive. */
  readonly intoSizes?: readonly number[];
}

export interface AlgorithmReport {
  readonly component: string;
  readonly algorithm: string;
}

/** What a call gives that has finished at once. */
export const DONE: Operation = {
  settled: true,
  error: null,
  result: undefined,
  listener: null,
  cancel() {},
  describe: () => 'nothing',
};

/**
 * The collectives of one group. They run in the order called, which must be the same on every member. One that fails or
 * is cancelled fails the later ones too, on every member. With `mayBlock`, a call may wait for its peers in place.
 */
export interface GroupCollectives {
  /** The arguments are trusted, and the call finishes its payloads. */
  start(kind: CollectiveKind, operands: Operands): Operation;
  /**
   * The short way, for whole typed arrays of one type, with `into` undefined in place. It takes unchecked arguments, and
   * gives null, with nothing done, for whatever it cannot serve. `root` is 0 for a call that has none.
   */
  startShort(
    kind: CollectiveKind,
    data: unknown,
    into: unknown,
    root: unknown,
    op: unknown,
    mayBlock: boolean,
  ): Operation | null;
  barrier(mayBlock?: boolean): Operation;
  /** Gives every member each member's bytes, up to 1 MiB each. For setting up windows and communicators. */
  exchange(mine: Uint8Array): Operation<Uint8Array[]>;
  /** Gives up this member's next collective without starting it, which fails it and all later ones on every member. */
  abandonNext(reason: RankwireError): void;
  /** What would serve such a call now. `bytes` is as in `CollectiveCall`. */
  algorithmFor(kind: CollectiveKind, bytes: number, reducer: Reducer | null): AlgorithmReport;
}

export interface Collectives {
  /** Groups of one name share their collectives' state, which outlives them. */
  of(group: Group): GroupCollectives;
  /** Throws `INVALID_ARGUMENT` if `op` is no operator on such elements. `recordLength` is for a `RecordFunction`. */
  reducerOf(op: Reducer['op'], element: ElementName, recordLength?: number): Reducer;
}

export const COLLECTIVES: Token<Collectives> = 'collectives';
