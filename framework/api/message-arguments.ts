import { invalidArgument } from '../arguments';
import type { Data } from '../contracts/memory';
import { ANY_TAG, MAX_TAG } from '../contracts/messaging';
import type { Layout } from '../contracts/typerep';
import { KnownOptions } from '../known-options';
import type { IntoLayout } from './collective-arguments';

export interface SendOptions extends Layout {
  readonly to: number;
  readonly tag?: number;
}

export interface MatchOptions {
  readonly from?: number;
  readonly tag?: number;
}

export interface ReceiveOptions extends MatchOptions, Layout {}

export interface ReceiveMessageOptions extends MatchOptions {
  /** A longer message fails with `TRUNCATED`. 1 GiB unless given. */
  readonly maxBytes?: number;
  /** Lends the message until its `release`, where it lies or in a reused buffer, instead of allocating for it. */
  readonly borrow?: boolean;
}

export interface BorrowOptions extends ReceiveMessageOptions {
  readonly borrow: true;
}

/** `type`, `count` and `base` describe the data that is sent, and the three that start with `into` describe `into`. */
export interface SendReceiveOptions extends Layout, IntoLayout {
  /** Optional only on a connection. */
  readonly to?: number;
  /** It may be the data itself, which is then replaced. */
  readonly into: Data;
  readonly from?: number;
  /** Of both messages, unless `intoTag` is given. Without either, 0 is sent and any is received. */
  readonly tag?: number;
  readonly intoTag?: number;
}

export type BatchEntry = ({ readonly send: Data } & Partial<SendOptions>) | ({ readonly recv: Data } & ReceiveOptions);

const LAYOUT = ['type', 'count', 'base'];
export const SEND_OPTIONS = new KnownOptions('send', ['to', 'tag', ...LAYOUT]);
export const RECV_OPTIONS = new KnownOptions('recv', ['from', 'tag', ...LAYOUT]);
export const RECV_MESSAGE_OPTIONS = new KnownOptions('recvMessage', ['from', 'tag', 'maxBytes', 'borrow']);
export const SENDRECV_OPTIONS = new KnownOptions('sendrecv', [
  ...['to', 'from', 'tag', ...LAYOUT],
  ...['into', 'intoTag', 'intoType', 'intoCount', 'intoBase'],
]);
export const SEND_ENTRY_OPTIONS = new KnownOptions("a batch's send", ['send', 'to', 'tag', ...LAYOUT]);
export const RECV_ENTRY_OPTIONS = new KnownOptions("a batch's recv", ['recv', 'from', 'tag', ...LAYOUT]);
export const WAIT_OPTIONS = new KnownOptions("a batch's wait", []);
export const PROBE_OPTIONS = new KnownOptions('probe', ['from', 'tag']);
export const PEEK_OPTIONS = new KnownOptions('peek', ['from', 'tag']);

export function checkTag(tag: unknown, name = 'tag'): number {
  if (typeof tag === 'number' && (tag & MAX_TAG) === tag) return tag | 0;
  throw invalidArgument(name, `an integer from 0 to ${MAX_TAG}`, tag);
}

export function checkWantedTag(tag: unknown, name = 'tag'): number {
  return tag === undefined || tag === ANY_TAG ? ANY_TAG : checkTag(tag, name);
}
