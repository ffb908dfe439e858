import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import type { TransportAttributes } from '../../component';

/** What the suite gives each rank on its command line. */
export interface RankSettings {
  readonly socket: string;
  readonly transport: string;
  readonly timeScale: number;
  readonly quick: boolean;
}

export type Command =
  | { readonly type: 'describe' }
  | { readonly type: 'find-accelerator' }
  | { readonly type: 'run'; readonly scenario: string }
  | { readonly type: 'end' };

export interface Reply {
  readonly error?: string;
  /** Why a scenario was skipped, or why there is no accelerator. */
  readonly lack?: string;
  readonly attributes?: TransportAttributes;
}

export type ToRank = Command | { readonly type: 'met'; readonly values: unknown[] };
export type FromRank =
  | { readonly type: 'hello'; readonly rank: number }
  | { readonly type: 'meet'; readonly value: unknown }
  | ({ readonly type: 'reply' } & Reply);

// JSON has no Infinity, and limits often are.
const INFINITY = '\0Infinity';

/** The suite steers its ranks over a Unix socket, so that a broken transport cannot hide its own failure. */
export function openControl<In, Out>(socket: Socket, receive: (message: In) => void): (message: Out) => void {
  createInterface({ input: socket })
    .on('line', (line) => receive(JSON.parse(line, (_, value) => (value === INFINITY ? Infinity : value))))
    .on('error', () => socket.destroy());
  socket.on('error', () => socket.destroy());
  return (message) =>
    socket.write(`${JSON.stringify(message, (_, value) => (value === Infinity ? INFINITY : value))}\n`);
}
