import type { Token } from '../contracts/component';
import type { ConnectionEnd, Connections, ListenerOf } from '../contracts/connections';
import type { Communicator } from './communicator';

/** A communicator of two runtimes that no launcher joined. */
export interface Connection extends Communicator, ConnectionEnd {}

export type Listener = ListenerOf<Connection>;

export const CONNECTIONS: Token<Connections<Connection>> = 'connections';
