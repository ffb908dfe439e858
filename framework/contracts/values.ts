import type { Duplex } from 'node:stream';
import type { Token } from './component';
import type { Lane } from './messaging';
import type { Group } from './peers';
import type { AsyncWaitOptions, Operation } from './progress';

/**
 * Each kind of traffic goes on a twin of the group, under this suffix. What the program may leave unread takes its
 * lane, where `messaging_unexpected_limit` bounds it. The rest is always taken at once, and must not wait behind that.
 */
export const VALUE_LANES = {
  requests: 'program',
  streams: 'program',
  replies: 'internal',
  cancellations: 'internal',
  valueCollectives: 'internal',
} as const satisfies Record<string, Lane>;

export interface ValueMessage<T = unknown> {
  readonly value: T;
  readonly source: number;
  readonly tag: number;
}

export interface RequestContext {
  /** Aborts when the caller cancels or is lost, or this side closes. The reply is then dropped. */
  readonly signal: AbortSignal;
  /** The caller's rank. */
  readonly source: number;
}

/** What it returns, or its promise gives, is the reply. What it throws rejects the request. */
export type RequestHandler<T = unknown> = (value: T, context: RequestContext) => unknown;

export interface RequestSettings extends AsyncWaitOptions {
  /** What diagnostics name as the caller. */
  readonly communicator: object;
  readonly to: number;
  readonly maxBytes: number;
}

export interface ServerSettings {
  /** What diagnostics name as the server. */
  readonly communicator: object;
  readonly concurrency: number;
  readonly maxBytes: number;
  readonly signal: AbortSignal | undefined;
}

/** Values, requests and streams among one group. Arguments are trusted: the API has checked them. */
export interface GroupValues {
  send(to: number, tag: number, value: unknown): Operation;
  receive(from: number, tag: number, maxBytes: number): Operation<ValueMessage>;
  broadcast(value: unknown, root: number, maxBytes: number): Operation<unknown>;
  gather(value: unknown, root: number, maxBytes: number): Operation<unknown[] | undefined>;
  /** It checks `values` itself, so that the root's bad one fails the call on every rank. */
  scatter(values: unknown, root: number, maxBytes: number): Operation<unknown>;
  request(value: unknown, settings: RequestSettings): Promise<unknown>;
  serve(handler: RequestHandler, settings: ServerSettings): Promise<void>;
  openStream(to: number, tag: number, signal: AbortSignal | undefined): Duplex;
  /** Of the parts that have been used. */
  counters(): Record<string, number>;
}

export interface Values {
  /** Groups of one name share it. */
  of(group: Group): GroupValues;
}

export const VALUES: Token<Values> = 'values';
