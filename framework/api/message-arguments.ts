import { invalidArgument } from '../arguments';
import { ANY_TAG, MAX_TAG } from '../contracts/messaging';
import type { Layout } from '../contracts/typerep';
import { KnownOptions } from '../known-options';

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
}

const LAYOUT = ['type', 'count', 'base'];
export const SEND_OPTIONS = new KnownOptions('send', ['to', 'tag', ...LAYOUT]);
export const RECV_OPTIONS = new KnownOptions('recv', ['from', 'tag', ...LAYOUT]);
export const RECV_MESSAGE_OPTIONS = new KnownOptions('recvMessage', ['from', 'tag', 'maxBytes']);
export const PROBE_OPTIONS = new KnownOptions('probe', ['from', 'tag']);
export const PEEK_OPTIONS = new KnownOptions('peek', ['from', 'tag']);

export function checkTag(tag: unknown, name = 'tag'): number {
  if (typeof tag === 'number' && (tag & MAX_TAG) === tag) return tag | 0;
  throw invalidArgument(name, `an integer from 0 to ${MAX_TAG}`, tag);
}

export function checkWantedTag(tag: unknown, name = 'tag'): number {
  return tag === undefined || tag === ANY_TAG ? ANY_TAG : checkTag(tag, name);
}
