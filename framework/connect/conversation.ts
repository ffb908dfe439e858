import type { Socket } from 'node:net';
import { RankwireError } from '../errors';

/** Until a peer has proved the token, it can make us hold no more than this. */
export const GREETING_LIMIT = 512;
const CARD_LIMIT = 64 * 1024;

export type Remark = Record<string, unknown>;

export function refused(problem: string): RankwireError {
  return new RankwireError('REFUSED', problem);
}

export const notUnderstood = (label: string): RankwireError => refused(`${label} does not speak rankwire's protocol`);

/** One line of JSON that holds an object. A remark with `refusal` is the other side's reason for ending the talk. */
function parseRemark(line: Buffer, label: string): Remark {
  let remark: unknown;
  try {
    remark = JSON.parse(line.toString());
  } catch {
    // Reported below, like any other shape.
  }
  if (typeof remark !== 'object' || remark === null) throw notUnderstood(label);
  const { refusal } = remark as Remark;
  if (typeof refusal === 'string') throw refused(`${label} refused the connection: ${refusal}`);
  return remark as Remark;
}

/** The handshake's lines over a socket. It reads only when asked, so the kernel holds whatever comes early. */
export class Conversation {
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
    socket.on('error', (cause) =>
      this.abort(new RankwireError('UNREACHABLE', `cannot reach ${label}: ${cause.message}`, { cause })),
    );
    socket.on('close', () => this.abort(refused(`${label} hung up during the handshake`)));
  }

  say(remark: Remark): void {
    if (this.socket.writable) this.socket.write(`${JSON.stringify(remark)}\n`);
  }

  async hear(limit: number): Promise<Remark> {
    for (;;) {
      const end = this.unread.indexOf('\n');
      if ((end < 0 ? this.unread.length : end) > limit) throw notUnderstood(this.label);
      if (end >= 0) {
        const line = this.unread.subarray(0, end);
        this.unread = this.unread.subarray(end + 1);
        return parseRemark(line, this.label);
      }
      const chunk = this.socket.read() as Buffer | null;
      if (chunk) this.unread = Buffer.concat([this.unread, chunk]);
      else if (this.failure) throw this.failure;
      else await new Promise<void>((resolve) => (this.wake = resolve));
    }
  }

  /** Both sides say their part, then hear the other's. */
  trade(remark: Remark): Promise<Remark> {
    this.say(remark);
    return this.hear(CARD_LIMIT);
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
