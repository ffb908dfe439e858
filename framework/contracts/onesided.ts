import type { Datatype } from '../datatype';
import type { RankwireError } from '../errors';
import type { Token } from './component';
import type { Data, DeviceBuffer, ElementName, Payload } from './memory';
import type { Group } from './peers';
import type { Operation, Steps } from './progress';
import type { Direction } from './rma';
import type { AtomicOperation } from './transport';

/** Bytes of a member's part of a window. */
export interface WindowRange {
  readonly offset: number;
  readonly length: number;
}

/** Where a put or get lies in the target's part. Without `targetType` or `ranges`, it is the bytes from `offset` on. */
export interface TargetLayout {
  /** In bytes; 0 unless given. It is displacement 0 of `targetType`, and is added to each range's own offset. */
  readonly offset?: number;
  readonly targetType?: Datatype;
  /** As many as the local data fills, unless given. */
  readonly targetCount?: number;
  /** A batch: the local data is these ranges, one after the other. */
  readonly ranges?: readonly WindowRange[];
}

/** A bigint is 64 bits wide, and a number 32. */
export type Word = number | bigint;

export interface AtomicCall {
  readonly operation: AtomicOperation;
  readonly rank: number;
  readonly offset: number;
  readonly operand: Word;
  readonly expected: Word;
  /** A Sync call, which must not wait for the event loop. */
  readonly blocking: boolean;
}

export const ACCUMULATE_OPS = ['sum', 'product', 'min', 'max', 'and', 'or', 'xor', 'replace'] as const;
export type AccumulateOp = (typeof ACCUMULATE_OPS)[number];

export interface AccumulateCall {
  readonly op: AccumulateOp;
  readonly element: ElementName;
  readonly rank: number;
  readonly layout: TargetLayout;
  readonly blocking: boolean;
}

/** One member's side of a window. Ranks are trusted; bounds, rights and layouts are checked here. */
export interface OpenWindow {
  readonly local: Uint8Array | DeviceBuffer;
  /** From the call of `close`, or the end of the group's namespace. */
  readonly closed: boolean;
  sizeAt(rank: number): number;
  /** Null unless this thread's loads and stores reach the part, and may. It stays safe to use after `close`. */
  viewAt(rank: number): Uint8Array | null;
  /**
   * The short way, for memory that is mapped here: done on return, with no operation. On false or undefined nothing
   * happened, and the long way will do the work or name the fault. `rank` is any number, and `offset` a 32-bit index.
   */
  putNow(rank: number, offset: number, from: Uint8Array): boolean;
  getNow(rank: number, offset: number, into: Uint8Array): boolean;
  accumulateNow(op: AccumulateOp, element: ElementName, rank: number, offset: number, from: Uint8Array): boolean;
  atomicNow(operation: AtomicOperation, rank: number, offset: number, operand: Word, expected: Word): Word | undefined;
  /** Calls the payload's `finish`, also if it throws. */
  transfer(direction: Direction, rank: number, payload: Payload, layout: TargetLayout): Operation;
  /** Calls the payload's `finish` likewise. */
  accumulate(payload: Payload, call: AccumulateCall): Operation;
  /** Gives the previous value, signed. */
  atomic(call: AtomicCall): Operation<Word>;
  /** Waits for the operations started so far, to one rank or with null to all. Fails if one of them does. */
  flush(rank: number | null): Operation;
  fence(): Operation;
  /** Gives up the next fence or close without starting it, which fails it on every member. */
  abandonFence(reason: RankwireError): void;
  close(): Operation;
}

export interface WindowSource {
  /** The program's memory, or how many bytes to allocate. */
  readonly memory: Data | number;
  readonly readOnly: boolean;
}

export interface OneSided {
  /** Collective. What `source` throws fails the creation on every member. */
  create(group: Group, source: () => WindowSource): Steps<OpenWindow>;
}

export const ONESIDED: Token<OneSided> = 'onesided';
