import type { MessagePort } from 'node:worker_threads';
import type { SocketAddress } from '../contracts/sockets';

/** The most bytes of one stream that may be between the two threads, each way. */
export const WINDOW_BYTES = 1024 * 1024;
/** Room in the window is given back in steps of this much. */
export const CREDIT_BYTES = WINDOW_BYTES / 4;

/** The shared words count the events that the thread has posted, and the `drain` commands that it has reached. */
export const [POSTED, DRAINED] = [0, 1];

export interface ThreadData {
  readonly port: MessagePort;
  readonly counts: Int32Array;
}

/** An error's own properties do not survive the way between threads. */
export interface Failure {
  readonly code?: string;
  readonly message: string;
}

/** The runtime numbers what it opens from 1 upwards, and the thread what it accepts from -1 downwards. */
export type Command =
  | { readonly kind: 'listen' | 'connect'; readonly id: number; readonly address: SocketAddress }
  | { readonly kind: 'write'; readonly id: number; readonly chunks: readonly Uint8Array[] }
  | { readonly kind: 'credit'; readonly id: number; readonly bytes: number }
  | { readonly kind: 'lossTimeout'; readonly id: number; readonly ms: number }
  | { readonly kind: 'close'; readonly id: number }
  | { readonly kind: 'drain' };

export type ThreadEvent =
  | { readonly kind: 'listening'; readonly id: number; readonly port: number }
  | { readonly kind: 'accepted'; readonly id: number; readonly streamId: number; readonly from: string }
  | { readonly kind: 'data'; readonly id: number; readonly chunk: Uint8Array }
  | { readonly kind: 'credit'; readonly id: number; readonly bytes: number }
  | { readonly kind: 'ended'; readonly id: number; readonly failure: Failure | null };
