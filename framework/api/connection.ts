import type { Token } from '../contracts/component';
import type { ConnectionEnd, Connections, ListenerOf } from '../contracts/connections';
import type { Data } from '../contracts/memory';
import type { AsyncWaitOptions, WaitOptions } from '../contracts/progress';
import type { Communicator } from './communicator';
import type { SendOptions } from './message-arguments';

/** A connection, or a `dup` of one. */
export interface Pair extends Communicator {
  /** `to` is the peer unless given. */
  send(data: Data, options?: Partial<SendOptions> & AsyncWaitOptions): Promise<void>;
  sendSync(data: Data, options?: Partial<SendOptions> & WaitOptions): void;
  dup(): Pair;
}

/** A communicator of two runtimes that no launcher joined. */
export interface Connection extends Pair, ConnectionEnd {}

export type Listener = ListenerOf<Connection>;

export const CONNECTIONS: Token<Connections<Connection>> = 'connections';
