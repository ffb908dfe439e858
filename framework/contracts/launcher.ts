import type { Duplex } from 'node:stream';

/* What `rankwire run` and its ranks say to each other, as lines of JSON on a socket. */

/** A call that a rank is waiting in. All ranks here are the world's. */
export interface WaitReport {
  readonly call: string;
  readonly ageMs: number;
  /** The communicator's name, which is empty for the world. */
  readonly communicator?: string;
  /** The communicator's ranks, unless it has them all. */
  readonly members?: readonly number[];
  /** `all` for a collective. */
  readonly peer?: number | 'any' | 'all';
  readonly tag?: number;
  /** Where the program made the call, as `file:line`. */
  readonly site?: string;
}

export type FromRank =
  | { readonly type: 'hello'; readonly rank: number; readonly token: string }
  /** `values` are those put since the last fence. */
  | { readonly type: 'fence'; readonly values: Readonly<Record<string, string>> }
  | { readonly type: 'who-is-absent' }
  /** Sent before the peers can notice, so that the launcher knows who left first. */
  | { readonly type: 'leave' }
  | { readonly type: 'abort'; readonly status: number }
  /** The rank is ending on an uncaught `PEER_LOST`, and leaves the printing to the launcher. */
  | { readonly type: 'peer-lost'; readonly message: string; readonly trace: string }
  /** A Sync call has waited for long, so no query will be answered; with null, it has returned. */
  | { readonly type: 'blocked'; readonly waits: readonly WaitReport[] | null }
  /** The answer to a query. */
  | { readonly type: 'pending'; readonly waits: readonly WaitReport[] }
  /** The launcher is to join the parts of a timeline in `folder` when the job has ended. */
  | { readonly type: 'trace'; readonly folder: string };

export type ToRank =
  | { readonly type: 'welcome'; readonly foldsErrors: boolean }
  | { readonly type: 'fenced'; readonly values: readonly Readonly<Record<string, string>>[] }
  | { readonly type: 'fence-failed'; readonly lost: number }
  /** Whom the fence is still waiting for. */
  | { readonly type: 'absent'; readonly ranks: readonly number[] }
  | { readonly type: 'query' };

/** A rank's end of the socket. */
export interface LauncherLink {
  /** A short message goes at once, even if the event loop never turns again. */
  send(message: FromRank): void;
  onQuery: () => void;
}

/** Every rank also inherits a socket, for when a wrapper moves it to a network namespace of its own. */
export const INHERITED_FD = 3;

/** Turns the value of `RANKWIRE_LAUNCHER` into what `connect` and `listen` take: a port, or an abstract socket's name. */
export function launcherAddress(text: string): { path: string } | { host: string; port: number } {
  // Node 20 pads an abstract name to the full length and later versions do not, so only a full one suits both.
  return /^\d+$/.test(text) ? { host: '127.0.0.1', port: Number(text) } : { path: `\0${text}`.padEnd(108, '\0') };
}

export const encodeMessage = (message: FromRank | ToRank): string => `${JSON.stringify(message)}\n`;

/** A line that is no JSON, or that `receive` throws on, ends the connection. */
export function receiveMessages<Message>(socket: Duplex, receive: (message: Message) => void): void {
  let partial = '';
  socket.setEncoding('utf8');
  socket.on('error', () => socket.destroy());
  socket.on('data', (text: string) => {
    const lines = text.split('\n');
    lines[0] = partial + lines[0];
    partial = lines.pop()!;
    try {
      for (const line of lines) receive(JSON.parse(line));
    } catch {
      socket.destroy();
    }
  });
}
