import { END_OF_STREAM, type ByteStream, type HandedStream } from '../contracts/sockets';
import { asRankwireError, RankwireError } from '../errors';
import { isObject, parseJson } from '../peers/guards';
import { Queue } from '../queue';

/** Until a peer has proved the token, no line of its may be longer. */
export const GREETING_LIMIT = 512;
const LINE_LIMIT = 64 * 1024;
const CHUNK_BYTES = 2048;
/** The first byte that a TLS client sends. */
const TLS_HANDSHAKE = 0x16;

export type HandshakeMessage = Record<string, unknown>;

export function refused(problem: string): RankwireError {
  return new RankwireError('REFUSED', problem);
}

/** A refusal for the moment only: the listener has too many callers, and this one should call again. */
export class ListenerBusy extends RankwireError {}

/** The other side has gone without a word. */
export class HungUp extends RankwireError {}

/** The two sides do not agree on TLS or on a certificate. A stream says so by the code `ETLS`. */
export class TlsFailure extends RankwireError {}

export const notUnderstood = (label: string): RankwireError => refused(`${label} does not speak rankwire's protocol`);

export const lineOf = (message: HandshakeMessage): Buffer => Buffer.from(`${JSON.stringify(message)}\n`);

/** One line of JSON that holds an object. A message with `refusal` is the other side's reason for ending the talk. */
function parseMessage(line: Buffer, label: string): HandshakeMessage {
  const message = parseJson(line.toString());
  if (!isObject(message)) throw notUnderstood(label);
  if (typeof message.refusal !== 'string') return message;
  const problem = `${label} refused the connection: ${message.refusal}`;
  throw message.busy === true ? new ListenerBusy('REFUSED', problem) : refused(problem);
}

/** Lines of JSON over a stream. It reads only when asked, so the kernel holds whatever comes early. */
export class HandshakeSocket {
  onAbort: (error: RankwireError) => void = () => {};
  /** Null once it has been closed or handed over. */
  private stream: ByteStream | null;
  private unread: Buffer = Buffer.alloc(0);
  private readonly unsent = new Queue<Buffer>();
  private sentOfFirst = 0;
  private failure: RankwireError | null = null;
  private readonly waiters: (() => void)[] = [];

  constructor(
    stream: ByteStream,
    readonly label: string,
  ) {
    this.stream = stream;
  }

  send(message: HandshakeMessage): void {
    this.sendLines(lineOf(message));
  }

  sendLines(lines: Buffer): void {
    this.unsent.push(lines);
    this.flush();
  }

  async receive(limit = LINE_LIMIT): Promise<HandshakeMessage> {
    for (;;) {
      const message = this.receiveNow(limit);
      if (message !== null) return message;
      await this.whenReady();
    }
  }

  /** Null if no whole message has come yet. */
  receiveNow(limit: number): HandshakeMessage | null {
    do {
      const end = this.unread.indexOf('\n');
      if (this.unread[0] === TLS_HANDSHAKE)
        throw new TlsFailure('REFUSED', `${this.label} uses TLS, but this side has no \`tls\``);
      if ((end < 0 ? this.unread.length : end) > limit) throw notUnderstood(this.label);
      if (end >= 0) {
        const line = this.unread.subarray(0, end);
        this.unread = this.unread.subarray(end + 1);
        return parseMessage(line, this.label);
      }
      if (this.failure) throw this.failure;
    } while (this.readChunk());
    return null;
  }

  /** Calls back once, from progress, when more may have come or there may be room to write. */
  onceReady(listener: () => void): void {
    this.stream!.watch(this.onReady);
    this.waiters.push(listener);
  }

  /** Both sides say their part, then hear the other's. */
  exchange(message: HandshakeMessage): Promise<HandshakeMessage> {
    this.send(message);
    return this.receive();
  }

  /** Resolves when all that was said has been written, or never will be. */
  async flushed(): Promise<void> {
    while (this.unsent.length > 0 && this.stream?.failure === null) await this.whenReady();
  }

  /** Ends the talk, and gives the stream to whoever goes on with it. */
  async handOver(): Promise<HandedStream> {
    await this.flushed();
    if (this.failure) throw this.failure;
    const stream = this.stream!;
    this.stream = null;
    return { stream, unread: this.unread };
  }

  /** Hangs up at once; whoever is listening gets `error`. */
  abort(error: RankwireError): void {
    this.failure ??= error;
    this.stream?.close();
    this.stream = null;
    this.wake();
    this.onAbort(this.failure);
  }

  /** Hangs up, unless the stream has been handed over. */
  end(): void {
    this.onAbort = () => {};
    this.abort(refused('the handshake is over'));
  }

  /** False if nothing has come. */
  private readChunk(): boolean {
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
    const count = this.stream!.read(chunk, 0, CHUNK_BYTES);
    if (count === END_OF_STREAM) this.abort(this.explainEnd(this.stream!.failure));
    else if (count > 0) this.unread = Buffer.concat([this.unread, chunk.subarray(0, count)]);
    return count !== 0;
  }

  private explainEnd(cause: NodeJS.ErrnoException | null): RankwireError {
    if (cause === null) return new HungUp('REFUSED', `${this.label} hung up during the handshake`);
    if (cause.code === 'ETLS')
      return new TlsFailure('REFUSED', `${this.label} ${cause.message}`, { cause: cause.cause });
    return asRankwireError(cause, 'UNREACHABLE', `cannot reach ${this.label}`);
  }

  private whenReady(): Promise<void> {
    return new Promise((resolve) => this.onceReady(resolve));
  }

  private readonly onReady = (): number => {
    this.stream!.watch(null);
    this.flush();
    return this.wake();
  };

  private wake(): number {
    const waiters = this.waiters.splice(0);
    for (const waiter of waiters) waiter();
    return waiters.length;
  }

  private flush(): void {
    const { stream, unsent } = this;
    while (stream !== null && unsent.length > 0) {
      const lines = unsent.peek()!;
      this.sentOfFirst += stream.write(lines, this.sentOfFirst, lines.length - this.sentOfFirst, false);
      if (this.sentOfFirst < lines.length) {
        if (!stream.failure) stream.watch(this.onReady);
        return;
      }
      this.sentOfFirst = 0;
      unsent.shift();
    }
  }
}
