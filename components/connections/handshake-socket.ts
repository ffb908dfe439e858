import type { Socket } from 'node:net';
import { asRankwireError, RankwireError } from '../../framework/errors';
import { isObject, parseJson } from '../../framework/peers/guards';

/** Until a peer has proved the token, it can make us hold no more than this. */
export const GREETING_LIMIT = 512;
const LINE_LIMIT = 64 * 1024;

export type HandshakeMessage = Record<string, unknown>;

export function refused(problem: string): RankwireError {
  return new RankwireError('REFUSED', problem);
}

/** A refusal for the moment only: the listener has too many callers, and this one should call again. */
export class ListenerBusy extends RankwireError {}

export const notUnderstood = (label: string): RankwireError => refused(`${label} does not speak rankwire's protocol`);

/** One line of JSON that holds an object. A message with `refusal` is the other side's reason for ending the talk. */
function parseMessage(line: Buffer, label: string): HandshakeMessage {
  const message = parseJson(line.toString());
  if (!isObject(message)) throw notUnderstood(label);
  if (typeof message.refusal !== 'string') return message;
  const problem = `${label} refused the connection: ${message.refusal}`;
  throw message.busy === true ? new ListenerBusy('REFUSED', problem) : refused(problem);
}

/** The handshake's lines over a socket. It reads only when asked, so the kernel holds whatever comes early. */
export class HandshakeSocket {
  onAbort: (error: RankwireError) => void = () => {};
  private unread: Buffer = Buffer.alloc(0);
  private failure: RankwireError | null = null;
  private wake = () => {};

  constructor(
    private readonly socket: Socket,
    readonly label: string,
  ) {
    socket.setNoDelay(true);
    socket.on('readable', () => this.wake());
    socket.on('error', (cause) => this.abort(asRankwireError(cause, 'UNREACHABLE', `cannot reach ${label}`)));
    socket.on('close', () => this.abort(refused(`${label} hung up during the handshake`)));
  }

  send(message: HandshakeMessage): void {
    if (this.socket.writable) this.socket.write(`${JSON.stringify(message)}\n`);
  }

  async receive(limit = LINE_LIMIT): Promise<HandshakeMessage> {
    for (;;) {
      const end = this.unread.indexOf('\n');
      if ((end < 0 ? this.unread.length : end) > limit) throw notUnderstood(this.label);
      if (end >= 0) {
        const line = this.unread.subarray(0, end);
        this.unread = this.unread.subarray(end + 1);
        return parseMessage(line, this.label);
      }
      const chunk = this.socket.read() as Buffer | null;
      if (chunk) this.unread = Buffer.concat([this.unread, chunk]);
      else if (this.failure) throw this.failure;
      else await new Promise<void>((resolve) => (this.wake = resolve));
    }
  }

  /** Both sides say their part, then hear the other's. */
  exchange(message: HandshakeMessage): Promise<HandshakeMessage> {
    this.send(message);
    return this.receive();
  }

  /** Hangs up at once; whoever is listening gets `error`. */
  abort(error: RankwireError): void {
    this.failure ??= error;
    this.socket.destroy();
    this.wake();
    this.onAbort(this.failure);
  }

  /** Hangs up once what was said has been written. */
  end(): void {
    this.onAbort = () => {};
    this.socket.destroySoon();
  }
}
