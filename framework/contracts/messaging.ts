import type { Token } from './component';
import type { ElementType, Payload, TypedArray } from './memory';
import type { Group, Peer } from './peers';
import type { Operation } from './progress';

export const ANY_SOURCE = -1;
export const ANY_TAG = -1;
/** As `to` or `from`, makes a call do nothing. It is far from any rank, so that no slip in arithmetic gives it. */
export const NO_RANK = -(2 ** 30);
export const MAX_TAG = 2 ** 31 - 1;

export interface Status {
  readonly source: number;
  readonly tag: number;
  readonly bytes: number;
}

/** What a call gives for `NO_RANK`. */
export const NO_STATUS: Status = Object.freeze({ source: NO_RANK, tag: ANY_TAG, bytes: 0 });

export interface Message<Backing extends ArrayBufferLike = ArrayBufferLike> {
  readonly data: Uint8Array<Backing>;
  readonly source: number;
  readonly tag: number;
}

/** A message whose bytes are lent to the program, and hold another message's once it is released. */
export interface BorrowedMessage extends Message<ArrayBuffer>, Disposable {
  /** Afterwards `data` throws, and no view that was taken of it may be used. Releasing twice is harmless. */
  release(): void;
}

/** How long a receive polls for its message: not at all, for one burst, or for as long as the wait policy allows. */
export const Spin = { None: 0, Brief: 1, Full: 2 } as const;
export type Spin = (typeof Spin)[keyof typeof Spin];

/** Receives that have been started but not posted. No message could match two of them. */
export interface DeferredReceives {
  /** Posts those that have no message yet. */
  post(): void;
}

/** Lanes have separate matching and separate credit, so a program's unreceived messages never hold up a collective. */
export type Lane = 'program' | 'internal';

/**
 * Tagged, ordered messages among a group. Arguments are trusted: the API has checked them. An operation may be settled
 * already when it is returned, and it calls its payload's `finish` itself.
 */
export interface MessageContext {
  /** Once its group's name is freed, receives fail with `CLOSED`, `send` throws it, and what arrives is dropped. */
  readonly isFreed: boolean;
  /** The short way: sends all `length` bytes of an array, if the transport offers that and nothing is in the way. */
  sendShort(to: number, tag: number, data: TypedArray, element: ElementType, length: number): boolean;
  /**
   * The short way: takes a message from the transport, if no other message or receive is ahead, and it is there or
   * comes within `spin`. On null nothing was received: use `receive`.
   */
  receiveShort(
    from: number,
    tag: number,
    into: TypedArray,
    element: ElementType,
    capacity: number,
    spin: Spin,
  ): Status | null;
  /**
   * Puts receives first in line without posting them, if nothing else is in line or unexpected. The context has them
   * posted as soon as another receive, or a message that progress delivers, could tell the difference.
   */
  defer(receives: DeferredReceives): boolean;
  /** Whether the short way has a fragment from that rank, or gets one within `spin`. It may run progress. */
  awaitFragment(from: number, spin: Spin): boolean;
  /** Like `receiveShort` with no spin, for one of the deferred receives. */
  takeDeferred(from: number, tag: number, into: Uint8Array, capacity: number): Status | null;
  /** Has them posted now, unless that has happened. */
  endDeferral(receives: DeferredReceives): void;
  /** Reads the credit that has come back, if a message of this length would not be sent whole without it. */
  collectCredit(to: number, length: number): void;
  /** Sends a small message whole on any transport, with no operation. On false nothing was sent: use `send`. */
  sendNow(to: number, tag: number, bytes: Uint8Array, offset: number, length: number): boolean;
  send(to: number, tag: number, payload: Payload): Operation;
  /**
   * Fills an array of `element`s or, with null, a payload, front to back. A message of more than `capacity` bytes fills
   * it and fails with `TRUNCATED`; `result` is set even then.
   */
  receive(
    from: number,
    tag: number,
    into: TypedArray | Payload,
    element: ElementType | null,
    capacity: number,
  ): Operation<Status>;
  receiveMessage(from: number, tag: number, maxBytes: number): Operation<Message<ArrayBuffer>>;
  /** Waits while too much is borrowed already or, if `blocking`, throws `WOULD_DEADLOCK`. */
  borrowMessage(from: number, tag: number, maxBytes: number, blocking: boolean): Operation<BorrowedMessage>;
  /** Settles when a matching message is waiting, and leaves it there. */
  probe(from: number, tag: number): Operation<Status>;
  peek(from: number, tag: number): Status | null;
}

export interface Traffic {
  readonly messages: number;
  readonly bytes: number;
}

export interface Messaging {
  /** Groups of one name share a context, which outlives them, so message order does not depend on who holds a group. */
  contextOf(group: Group, lane: Lane): MessageContext;
  /** Running counts, over all groups and lanes. */
  trafficWith(peer: Peer): { readonly sent: Traffic; readonly received: Traffic };
}

export const MESSAGING: Token<Messaging> = 'messaging';
