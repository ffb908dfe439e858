import { readSync, writeSync } from 'node:fs';
import { messageOf, RankwireError } from '../../../framework/errors';
import { libc } from '../../../framework/platform/libc';
import { watchReadable, type ReadableWatch } from '../../../framework/platform/readable';
import { pmiSocketId } from '../base/pmi-socket';
import { formatPmiLine, parsePmiLine, type PmiFields } from './line';

export type PmiReply = ReadonlyMap<string, string>;

const [POLLIN, POLLOUT] = [0x1, 0x4];
const [F_SETFD, FD_CLOEXEC] = [2, 1];

/** The socket on which a launcher speaks PMI-1: a line asks, a line answers. */
export class PmiConnection {
  private readonly chunk = Buffer.allocUnsafe(4096);
  private readonly replies: PmiReply[] = [];
  private partialLine = '';
  private barrierReply?: PmiReply;
  private wake = () => {};
  private watcher: ReadableWatch | null = null;
  private readonly fd = Number(process.env.PMI_FD);

  constructor() {
    if (pmiSocketId() === null) {
      throw new RankwireError(
        'UNREACHABLE',
        `PMI_FD says that a launcher started this process, but descriptor ${process.env.PMI_FD} is not its ` +
          'socket. Wrappers such as npm, npx and tsx close it: launch node itself (node --import tsx app.ts). ' +
          'For a world of one, call init({ job: false })',
      );
    }
    libc.fcntl(this.fd, F_SETFD, FD_CLOEXEC);
  }

  /**
   * For requests that the launcher answers at once. One may be made during a barrier, when a peer that has left it
   * calls on us, and the two answers then come in either order.
   */
  request(fields: PmiFields): PmiReply {
    this.send(fields);
    while (this.replies.length === 0) {
      this.blockUntil(POLLIN);
      this.receive();
    }
    return this.replies.shift()!;
  }

  /** Settles with the launcher's answer, once every rank has come. The caller keeps the event loop alive. */
  async barrier(): Promise<PmiReply> {
    this.barrierReply = undefined;
    this.send({ cmd: 'barrier_in' });
    while (!this.barrierReply && this.replies.length === 0) {
      await new Promise<void>((resolve) => (this.watcher = watchReadable(this.fd, (this.wake = resolve))));
      this.stopWaiting();
      if (!this.barrierReply) this.receive();
    }
    return this.barrierReply ?? this.replies.shift()!;
  }

  stopWaiting(): void {
    this.watcher?.close();
    this.watcher = null;
  }

  send(fields: PmiFields): void {
    for (let rest = formatPmiLine(fields); rest !== '';) {
      this.blockUntil(POLLOUT);
      rest = rest.slice(this.attempt(() => writeSync(this.fd, rest, null, 'latin1')) ?? 0);
    }
  }

  private receive(): void {
    const count = this.attempt(() => readSync(this.fd, this.chunk));
    if (count === 0) throw this.launcherLost('it hung up');
    const lines = (this.partialLine + this.chunk.toString('latin1', 0, count ?? 0)).split('\n');
    this.partialLine = lines.pop()!;
    for (const reply of lines.map((line) => parsePmiLine(line))) {
      if (reply.get('cmd') === 'barrier_out') this.barrierReply = reply;
      else this.replies.push(reply);
    }
    if (this.barrierReply) this.wake();
  }

  private blockUntil(event: number): void {
    libc.poll(Int32Array.of(this.fd, event), 1, -1);
  }

  private attempt(transfer: () => number): number | null {
    try {
      return transfer();
    } catch (thrown) {
      if (['EAGAIN', 'EINTR'].includes((thrown as NodeJS.ErrnoException).code ?? '')) return null;
      throw this.launcherLost(messageOf(thrown));
    }
  }

  private launcherLost(why: string): RankwireError {
    return new RankwireError('PEER_LOST', `bootstrap pmi: lost the launcher (${why}); see its output for the cause`);
  }
}
