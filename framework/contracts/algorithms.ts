import type { CollectiveKind, Reducer } from './collectives';
import { defineFramework, type Module } from './component';
import type { ElementType, TypedArray } from './memory';

/*
 * The contract of the collectives framework. A component is only its algorithms: they are given contiguous host memory,
 * one call at a time, and the base sees to order, failures, datatypes and devices.
 */

/** A communicator as a component sees it. */
export interface CollectiveGroup {
  readonly rank: number;
  readonly size: number;
  /** Turns true at the same collective on every member, the 33rd. Every component is then asked about each call again. */
  readonly isEstablished: boolean;
  /** Equal for the members of a job on one host. Each rank's is fetched from the launcher when it is first asked for. */
  hostOf(rank: number): string;
  /** Whether all members are on this host, and reached by a transport that maps memory. */
  sharesMemory(): boolean;
  /** The given members in that order, for `Schedule.collective`. This rank must be one, and each must use this name. */
  subgroup(name: string, ranks: readonly number[]): CollectiveGroup;
  /** Ends the sleep of a rank that has asked for it by `DirectWait.requestWakeUp`. */
  wake(rank: number): void;
  /** How many times a direct call may look for a peer's store, at about a nanosecond each, before it gives up its turn. */
  readonly policy: { readonly spins: number };
}

/** The three pieces of memory that a collective works on. In a reduction, the output may be the very input. */
export const INPUT = 0;
export const OUTPUT = 1;
export const SCRATCH = 2;
export type Area = typeof INPUT | typeof OUTPUT | typeof SCRATCH;

export interface Span {
  readonly area: Area;
  readonly offset: number;
  readonly length: number;
}

export function span(area: Area, offset: number, length: number): Span {
  return { area, offset, length };
}

/** A buffer cut into one block for each rank. */
export interface Blocks {
  at(area: Area, rank: number): Span;
  /** The blocks from `first` up to `end`. */
  range(area: Area, first: number, end: number): Span;
}

/** The shape of a call. The root of a broadcast has only an input, and the other ranks only an output. */
export interface CollectiveCall {
  readonly kind: CollectiveKind;
  /**
   * All the data of a broadcast or a reduction; the average block of an allgather or an alltoall, but 0 for an alltoall
   * that is not even; and this rank's own block in a gather or scatter, which other ranks need not know.
   */
  readonly bytes: number;
  /** 0 where there is none. */
  readonly root: number;
  readonly reducer: Reducer | null;
  /** False if the program gave `counts`. In a gather or scatter, this and `blocks` are known only at the root. */
  readonly isEven: boolean;
  /** Of the buffer that has a block for each rank. An alltoall's output has `intoBlocks`. */
  readonly blocks: Blocks;
  readonly intoBlocks: Blocks;
}

/** One rank's part in a collective, as data: an algorithm writes it once, and the base runs it many times. */
export interface Schedule {
  readonly rank: number;
  readonly size: number;
  send(to: number, what: Span): void;
  /** Like `send`, but later steps may overwrite the span at once. */
  sendCopy(to: number, what: Span): void;
  /** Messages between two ranks arrive in order, and must be of just the length that their receive expects. */
  receive(from: number, into: Span): void;
  /** Reduces a message with `mine` as it arrives. The lower rank's operand is the left one. */
  combine(from: number, into: Span, mine: Span): void;
  copy(into: Span, from: Span): void;
  /** A collective of a subgroup, with this call's reducer, by whichever component serves it there. */
  collective(group: CollectiveGroup, kind: CollectiveKind, operands: SubgroupOperands): void;
  /** Steps between two waits run at the same time. */
  wait(): void;
  /** The rank `distance` places further round the ring. */
  neighbour(distance: number): number;
}

export interface SubgroupOperands {
  readonly input?: Span;
  readonly output?: Span;
  readonly root?: number;
  /** The bytes of each member's block, if they differ. */
  readonly sizes?: readonly number[];
}

/** What a script starts. Its next `yield`, or its end, waits for all of it. */
export interface Messenger {
  send(to: number, bytes: Uint8Array): void;
  receive(from: number, into: Uint8Array): void;
  /** For a message of any length. The function gives it after the next `yield`. */
  receiveAny(from: number): () => Uint8Array;
  copy(into: Uint8Array, from: Uint8Array): void;
}

/** An algorithm whose steps depend on what arrives. It is ended by `return` if the collective fails. */
export type Script = (messenger: Messenger, input: Uint8Array, output: Uint8Array) => Generator<void, void>;

/** The rest of a direct call, to be called once its `DirectWait` is ready. It returns null at the end. */
export type Continuation = () => Continuation | null;

/** What a direct call waits for. */
export interface DirectWait {
  /** The rank that `isReady` last found late. Its loss fails the call. */
  readonly awaited: number;
  isReady(spins: number): boolean;
  /** Has that rank call `CollectiveGroup.wake` when it comes. `isReady` is asked once more before any sleep. */
  requestWakeUp(): void;
  /** Asked when a call has finished: whether some rank declined it, which ends it on all with no input changed. */
  readonly isDeclined?: boolean;
  /** Whether the call that waits has copied its input, so that a rank with no output could be let go. */
  readonly hasTakenInput?: boolean;
  /** The call has failed on this rank. */
  abandon(): void;
}

/** An algorithm that needs no messages. Neither `start` nor a continuation may wait, or copy more than about 256 KiB. */
export interface Direct {
  /** Returns null if it has finished. Ranks whose `stamp`s differ are in different calls, which is a `MISMATCH`. */
  readonly start: (input: TypedArray, output: TypedArray, stamp: number) => Continuation | null;
  /** In place of `start`, for a rank whose input is on a device. All ranks then pass the call on to a `schedule`. */
  readonly decline?: (stamp: number) => Continuation | null;
  readonly wait: DirectWait;
}

export type Algorithm = { readonly name: string } & (
  | { readonly schedule: (schedule: Schedule, call: CollectiveCall) => void }
  | { readonly script: Script }
  /** It is given arrays of `element`s: the program's own, if they are plain. */
  | { readonly direct: (element: ElementType) => Direct }
  /** Runs first, on empty arrays. Then every component is asked again, about this call and all later ones. */
  | { readonly setUp: Script }
);

/** What a component offers to one communicator. */
export interface CollectivesOffer {
  /** Null leaves the call to the component of next lower priority. Every member must come to the same answer. */
  select(call: CollectiveCall): Algorithm | null;
  /** The communicator is freed. */
  free?(): void;
}

export interface CollectivesModule extends Module {
  /** Asked at a communicator's first collective. Every member must come to the same answer, and nothing may be sent. */
  offer(group: CollectiveGroup): CollectivesOffer | null;
}

export const COLLECTIVES_FRAMEWORK = defineFramework<CollectivesModule>({
  name: 'collectives',
  description: 'Algorithms for collectives; tuned serves whatever the selected ones do not',
});
