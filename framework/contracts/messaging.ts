import type { Group } from '../peers/group';
import type { Operation } from '../progress/operation';
import type { Token } from './component';
import type { Payload } from './memory';

export const ANY_SOURCE = -1;
export const ANY_TAG = -1;
export const MAX_TAG = 2 ** 31 - 1;

export interface Status {
  readonly source: number;
  readonly tag: number;
  readonly bytes: number;
}

export interface Message {
  readonly data: Uint8Array;
  readonly source: number;
  readonly tag: number;
}

/** Lanes have separate matching and separate credit, so a program's unreceived messages never hold up a collective. */
export type Lane = 'program' | 'internal';

/**
 * Tagged, ordered messages among a group. Arguments are trusted: the API has checked them. An operation may be settled
 * already when it is returned, and it calls its payload's `finish` itself.
 */
export interface MessageContext {
  /** Sends a small message whole, with no operation, if nothing is in its way. On false nothing was sent: use `send`. */
  sendNow(to: number, tag: number, bytes: Uint8Array, offset: number, length: number): boolean;
  send(to: number, tag: number, payload: Payload): Operation;
  /**
   * Receives a small message, with no operation, if it has arrived or, with `spins`, comes within moments. The status
   * holds until the next call. On null nothing was received: use `receiveBytes`.
   */
  receiveNow(from: number, tag: number, bytes: Uint8Array, spins: boolean): Status | null;
  /** Writes the payload front to back. A longer message fills it and fails with `TRUNCATED`; `result` is set even then. */
  receive(from: number, tag: number, payload: Payload): Operation<Status>;
  /** The same for a whole array, which needs no payload unless the message is long. */
  receiveBytes(from: number, tag: number, bytes: Uint8Array): Operation<Status>;
  /** The caller has done with a receive that succeeded, and with its `result`, so the next may reuse both. */
  recycle(receive: Operation<Status>): void;
  receiveMessage(from: number, tag: number, maxBytes: number): Operation<Message>;
  /** Settles when a matching message is waiting, and leaves it there. */
  probe(from: number, tag: number): Operation<Status>;
  peek(from: number, tag: number): Status | null;
}

export interface Messaging {
  /** Groups of one name share a context, which outlives them, so message order does not depend on who holds a group. */
  contextOf(group: Group, lane: Lane): MessageContext;
}

export const MESSAGING: Token<Messaging> = 'messaging';
