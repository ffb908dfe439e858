import type { Socket } from 'node:net';
import { Duplex, PassThrough } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { END_OF_STREAM, type ByteStream, type ReadyHandler } from '../../framework/contracts/sockets';
import { RankwireError } from '../../framework/errors';
import { lineOf } from '../../framework/handshake/handshake-socket';
import { Chunks } from '../../framework/sockets/chunks';

/**
 * Node's own class that lays TLS over a stream of JavaScript's. It takes a write as finished only in the next turn of
 * the event loop, which a Sync call never sees, so `finishWrite` is called from here. It is not documented.
 */
export interface StreamWrap extends Socket {
  readonly _handle: object | null;
  finishWrite(handle: object | null, errorCode: number): void;
}
type StreamWrapClass = new (stream: Duplex) => StreamWrap;

export function findStreamWrap(): StreamWrapClass {
  const probe = new TLSSocket(new PassThrough());
  const wrap = (probe as unknown as { _handle?: { _parentWrap?: StreamWrap } })._handle?._parentWrap;
  probe.destroy();
  if (typeof wrap?.finishWrite === 'function') return wrap.constructor as StreamWrapClass;
  throw new RankwireError(
    'UNAVAILABLE',
    "`tls` needs Node.js, since this runtime's node:tls cannot be driven without its event loop",
  );
}

/** The peer decrypts one piece while this side encrypts the next. With its records' headers, it fits one packet of 64 KiB. */
const PIECE_BYTES = 63 * 1024;
/** The first byte of the plain handshake. No TLS record begins with it. */
const OPENING_BRACE = 0x7b;
const PLAIN_REFUSAL = lineOf({ refusal: 'it requires TLS; pass `tls` to connect()' });

/** Read from the socket and given to node:tls in one step, so that all streams can share it. */
const received = Buffer.allocUnsafeSlow(PIECE_BYTES + 1024);

/** A stream that node:tls encrypts, on this thread. It takes and gives nothing until the certificates have passed. */
export class TlsStream implements ByteStream {
  readonly wrap: StreamWrap;
  private readonly wire = new Duplex({ read() {} });
  private socket: TLSSocket | null = null;
  private handler: ReadyHandler | null = null;
  private readonly ciphertext = new Chunks();
  private readonly plaintext = new Chunks();
  private isWriteOpen = false;
  private isInCall = false;
  private tlsFailure: NodeJS.ErrnoException | null = null;
  /** How far the peer has got: it has sent nothing, only TLS's own records, or data. */
  private heard: 'nothing' | 'records' | 'data' = 'nothing';

  constructor(
    private readonly raw: ByteStream,
    Wrap: StreamWrapClass,
    private readonly side: 'listener' | 'caller',
  ) {
    this.wire.write = (chunk: Buffer) => {
      this.ciphertext.push(chunk);
      this.isWriteOpen = true;
      if (!this.isInCall) this.revisit();
      return true;
    };
    this.wrap = new Wrap(this.wire);
  }

  get failure(): NodeJS.ErrnoException | null {
    return this.tlsFailure ?? this.raw.failure;
  }

  start(socket: TLSSocket): void {
    this.socket = socket;
    socket.on('error', (error) =>
      this.fail(`failed in TLS (${(error as { reason?: string }).reason ?? error.message})`, error),
    );
    socket.on('data', (chunk: Buffer) => {
      this.heard = 'data';
      this.plaintext.push(chunk);
      if (!this.isInCall) this.revisit();
    });
    this.revisit();
  }

  /** `problem` follows the other side's name. */
  fail(problem: string, cause?: Error): void {
    this.tlsFailure ??= Object.assign(new Error(problem, { cause }), { code: 'ETLS' });
    this.revisit();
  }

  watch(handler: ReadyHandler | null): void {
    this.handler = handler;
    this.raw.watch(handler !== null || this.isWriteOpen ? this.onReady : null);
    this.revisitIfReadable();
  }

  revisit(): void {
    this.raw.revisit();
  }

  read(into: Uint8Array, offset: number, length: number): number {
    const { plaintext } = this;
    if (plaintext.length === 0 && !this.decrypt()) return END_OF_STREAM;
    const count = plaintext.read(into, offset, length);
    if (plaintext.length > 0) this.revisit();
    return count;
  }

  write(data: Uint8Array, offset: number, length: number, hasMore: boolean): number {
    const { socket } = this;
    let count = 0;
    this.isInCall = true;
    // With nothing queued before it, a piece is encrypted at once, so `data` is not needed after the call.
    while (count < length && this.flush(false) && socket?.writable && socket.writableLength === 0) {
      const piece = Math.min(length - count, PIECE_BYTES);
      socket.write(Buffer.from(data.buffer, data.byteOffset + offset + count, piece));
      count += piece;
    }
    this.flush(hasMore);
    this.isInCall = false;
    return count;
  }

  isAcknowledged(): boolean {
    return this.flush(false) && this.raw.isAcknowledged();
  }

  setLossTimeout(ms: number): void {
    this.raw.setLossTimeout(ms);
  }

  close(): void {
    this.handler = null;
    this.raw.close();
    this.wire.destroy();
  }

  private readonly onReady = (): number => {
    const wasBlocked = this.isWriteOpen;
    const isFlushed = this.flush(false);
    const events = this.handler?.() ?? 0;
    if (this.handler === null && (!this.isWriteOpen || this.failure !== null)) this.raw.watch(null);
    this.revisitIfReadable();
    return wasBlocked && isFlushed ? events + 1 : events;
  };

  /** The socket does not announce what has been decrypted already. */
  private revisitIfReadable(): void {
    if (this.handler !== null && (this.plaintext.length > 0 || this.tlsFailure !== null)) this.revisit();
  }

  /** Gives node:tls what has come. False if nothing more will. */
  private decrypt(): boolean {
    const count = this.tlsFailure === null ? this.raw.read(received, 0, received.length) : END_OF_STREAM;
    if (count === END_OF_STREAM) return this.onHangUp();
    if (count === 0) return true;
    if (this.heard === 'nothing' && received[0] === OPENING_BRACE) return this.onPlainPeer();
    if (this.heard === 'nothing') this.heard = 'records';
    this.isInCall = true;
    this.wire.emit('data', received.subarray(0, count));
    this.flush(false);
    this.isInCall = false;
    return true;
  }

  /** True if all that was encrypted has been written. Finishing one write of node:tls's may bring its next. */
  private flush(hasMore: boolean): boolean {
    const { ciphertext, wrap } = this;
    while (this.isWriteOpen) {
      while (ciphertext.length > 0) {
        const first = ciphertext.peek()!;
        const { offset } = ciphertext;
        const count = this.raw.write(first, offset, first.length - offset, hasMore || ciphertext.length > 1);
        ciphertext.advance(count);
        if (offset + count < first.length) return false;
      }
      this.isWriteOpen = false;
      wrap.finishWrite(wrap._handle, 0);
    }
    return true;
  }

  private onPlainPeer(): false {
    if (this.side === 'listener') this.raw.write(PLAIN_REFUSAL, 0, PLAIN_REFUSAL.length, false);
    this.fail('does not use TLS, but this side has `tls`');
    return false;
  }

  /** node:tls hangs up with no alert on a certificate that it refuses. */
  private onHangUp(): false {
    if (this.heard === 'records')
      this.fail("hung up during the TLS handshake, as it would on refusing this side's certificate");
    return false;
  }
}
