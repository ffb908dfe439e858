import type { Token } from './component';

export type SocketAddress = { readonly path: string } | { readonly host: string; readonly port: number };

/** What `ByteStream.read` gives once nothing more will come. */
export const END_OF_STREAM = -1;

/** Called from progress, possibly with nothing to do. Returns how many events it handled. */
export type ReadyHandler = () => number;

/** A connected socket that never blocks and needs no event loop, so that it works within Sync calls too. */
export interface ByteStream {
  /** Why it ended, with the errno's name as its `code`. Null while it is open, and after an orderly hang-up. */
  readonly failure: NodeJS.ErrnoException | null;
  /** `handler` is called for as long as there are bytes or the end to read, and when a short write can go on. */
  watch(handler: ReadyHandler | null): void;
  /** Has the handler called in the next round of progress. */
  revisit(): void;
  /** Returns how many bytes it read, which may be 0, or `END_OF_STREAM`. */
  read(into: Uint8Array, offset: number, length: number): number;
  /**
   * Returns how many bytes it took. With `hasMore` they may wait for the next write, to share its packet. A failed
   * stream takes none, and leaves it to `read` to say so, after what had arrived.
   */
  write(data: Uint8Array, offset: number, length: number, hasMore: boolean): number;
  /** True if all that was written is known to have reached the other host. */
  isAcknowledged(): boolean;
  /** Fails the stream once the other host has been silent for this many milliseconds. */
  setLossTimeout(ms: number): void;
  close(): void;
}

/** A stream that changes hands, with what its last owner had read too far. */
export interface HandedStream {
  readonly stream: ByteStream;
  readonly unread: Uint8Array;
}

export interface StreamListener {
  /** 0 for a Unix socket. */
  readonly port: number;
  close(): void;
}

/** `from` is the caller's address and port, or empty if it is not known. */
export type AcceptHandler = (stream: ByteStream, from: string) => void;

/** A runtime's sockets: by Linux's calls where they are at hand, and otherwise by `node:net` on a thread of their own. */
export interface Sockets {
  /** With all that `node:net` does, such as host names and ports that `cluster` shares. These need the event loop. */
  listen(address: SocketAddress, onAccept: AcceptHandler): Promise<StreamListener>;
  connect(address: SocketAddress, signal: AbortSignal): Promise<ByteStream>;
  /** By IP address only, on a free port. These go on within Sync calls. A failure to connect shows in `read`. */
  listenForPeers(ip: string, lossTimeout: number, onAccept: AcceptHandler): Promise<StreamListener>;
  connectToPeer(ip: string, port: number, lossTimeout: number): ByteStream;
}

export const SOCKETS: Token<Sockets> = 'sockets';
