import type { RankwireError } from '../errors';
import type { Token } from './component';
import type { ElementName, Payload, TypedArray } from './memory';
import type { Group } from './peers';
import type { Operation } from './progress';

export type ReduceOpName = 'sum' | 'product' | 'min' | 'max' | 'and' | 'or' | 'xor';
/** Must be pure and associative. It need not be commutative: `left` always comes from the lower ranks. */
export type ReduceFunction<T = number> = (left: T, right: T) => T;
export type ReduceOp = ReduceOpName | ReduceFunction<number> | ReduceFunction<bigint>;

/** One operator on one type of element. */
export interface Reducer {
  readonly op: ReduceOp;
  readonly element: ElementName;
  readonly elementSize: number;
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

/** The bytes of each rank's block, or null when all are equal. */
export type BlockSizes = readonly number[] | null;

/** A collective that can be called again on the same data, with nothing to prepare. */
export interface Repeatable extends Operation {
  /** True once it has succeeded. */
  readonly canRepeat: boolean;
  /** Becomes pending again, as the group's next collective. Nobody may be still using it for the last one. */
  repeat(): this;
  /** Copies its `output` to `target` once it has succeeded, and before the group's next collective starts. */
  deliver(output: TypedArray, target: TypedArray): void;
}

/**
 * The collectives of one group. They run in the order called, which must be the same on every member. One that fails or
 * is cancelled fails the later ones too, on every member. Arguments are trusted, and each call finishes its payloads.
 */
export interface GroupCollectives {
  /** Whether none is pending. */
  readonly isIdle: boolean;
  barrier(): Repeatable;
  /** Gives every member each member's bytes, up to 1 MiB each. For setting up windows and communicators. */
  exchange(mine: Uint8Array): Operation<Uint8Array[]>;
  broadcast(data: Payload, root: number): Repeatable;
  /** `into` is null except at the root. Here and in `allreduce` it may be `data` itself. */
  reduce(data: Payload, into: Payload | null, reducer: Reducer, root: number): Repeatable;
  allreduce(data: Payload, into: Payload, reducer: Reducer): Repeatable;
  /** `into` is null except at the root. */
  gather(data: Payload, into: Payload | null, sizes: BlockSizes, root: number): Operation;
  /** `data` is null except at the root. */
  scatter(data: Payload | null, into: Payload, sizes: BlockSizes, root: number): Operation;
  allgather(data: Payload, into: Payload, sizes: BlockSizes): Repeatable;
  /** Both lists of sizes are given, or neither. */
  alltoall(data: Payload, into: Payload, sizes: BlockSizes, intoSizes: BlockSizes): Repeatable;
  /** Gives up this member's next collective without starting it, which fails it and all later ones on every member. */
  abandonNext(reason: RankwireError): void;
}

export interface Collectives {
  /** Groups of one name share their collectives' state, which outlives them. */
  of(group: Group): GroupCollectives;
  /** Throws `INVALID_ARGUMENT` if `op` is no operator on such elements. */
  reducerOf(op: ReduceOp, element: ElementName): Reducer;
}

export const COLLECTIVES: Token<Collectives> = 'collectives';
