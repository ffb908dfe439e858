import type { ConnectionOptions, TlsOptions } from 'node:tls';
import type { RankwireError } from '../errors';
import type { AsyncWaitOptions, WaitOptions } from './progress';

/** A TCP port, on loopback unless `host` is given, or the path of a Unix socket. */
export interface PlaceOptions {
  readonly host?: string;
  readonly port?: number;
  readonly path?: string;
  /** A secret that both sides must know. It never travels. */
  readonly token?: string;
  /** Encrypts the connection. The options are those of `tls.createServer` for a listener, and of `tls.connect` for a caller. */
  readonly tls?: TlsOptions & ConnectionOptions;
}

/** What a connection has beyond being a communicator of two. The listener is rank 0. */
export interface ConnectionEnd extends AsyncDisposable {
  /** The other side's rank. */
  readonly peer: number;
  /**
   * Resolves when the connection has ended: with null if either side closed it, and otherwise with the `PEER_LOST`
   * error. Messages that had arrived from a peer that is gone can still be received.
   */
  readonly closed: Promise<RankwireError | null>;
  /** This connection's own counters, by name. */
  stats(): Record<string, number>;
  /** Delivers what was sent, for up to `timeout` (10 s), and rejects what is pending with `CLOSED`. */
  close(options?: WaitOptions): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** Accepts connections, one by one or as an async iterator. Only a pending `accept` keeps the process alive. */
export interface ListenerOf<Connection> extends AsyncIterable<Connection>, AsyncDisposable {
  /** 0 for a Unix socket. */
  readonly port: number;
  accept(options?: AsyncWaitOptions): Promise<Connection>;
  /** Ends when the listener closes. */
  [Symbol.asyncIterator](): AsyncGenerator<Connection, void>;
  /** Connections that were accepted stay open. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

export interface Connections<Connection> {
  listen(options: PlaceOptions): Promise<ListenerOf<Connection>>;
  connect(options: PlaceOptions & AsyncWaitOptions): Promise<Connection>;
  /** Closes every listener and connection, and ends the calls under way. */
  closeAll(timeout: number): Promise<void>;
}
