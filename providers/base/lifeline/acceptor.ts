import type { RankwireError } from '../../../framework/errors';
import { Epoll, READABLE } from '../../../framework/platform/epoll';
import { CLOSE_ON_EXEC, lastErrno, libc, NON_BLOCKING, shortageBy } from '../../../framework/platform/libc';
import { Frame, Line, type LineOwner } from './line';
import type { Retries } from './retries';
import { listenOn, type TcpAddress } from '../../../framework/platform/tcp';

/** Connections that have not proved themselves yet. One more displaces the oldest, which is told to call again. */
const MAX_STRANGERS = 64;
const ACCEPTS_PER_DISPATCH = 32;

/** Takes over `line`. With a `shortage`, there is no descriptor to keep it on. */
export type FirstFrameHandler = (line: Line, kind: number, body: Buffer, shortage: RankwireError | null) => void;

/** The listening sockets, and the connections on them up to their first frame. */
export class Acceptor implements LineOwner {
  private readonly listeners: number[] = [];
  private readonly strangers = new Set<Line>();
  /** Holds a descriptor back. Without one, a caller could not even be told that there is none. */
  private reserve: Epoll | null = new Epoll();
  private failures = 0;
  private refusingFor: RankwireError | null = null;
  private isClosed = false;

  constructor(
    private readonly epoll: Epoll,
    private readonly retries: Retries,
    private readonly onFirstFrame: FirstFrameHandler,
  ) {}

  listen(host: string, lossTimeout: number): TcpAddress {
    const { fd, address } = listenOn(host, lossTimeout);
    this.listeners.push(fd);
    this.watch(fd);
    return address;
  }

  onFrame(line: Line, kind: number, body: Buffer): void {
    this.strangers.delete(line);
    this.onFirstFrame(line, kind, body, this.refusingFor);
  }

  onEnd(line: Line): void {
    this.strangers.delete(line);
  }

  close(): void {
    this.isClosed = true;
    this.reserve?.close();
    for (const line of this.strangers) line.close();
    for (const fd of this.listeners) {
      this.epoll.forget(fd);
      libc.close(fd);
    }
  }

  private watch(listener: number): void {
    this.epoll.watch(listener, READABLE, () => this.onCalled(listener));
  }

  private onCalled(listener: number): void {
    const errno = this.acceptWaiting(listener);
    if (errno === null) return;
    const shortage = shortageBy(errno, 'accept');
    this.displaceStranger();
    if (shortage && ++this.failures > this.retries.limit) this.refuseWaiting(listener, shortage);
    // The listener stays readable, so watching it would spin.
    this.epoll.forget(listener);
    this.retries.later(() => this.watch(listener));
  }

  /** Returns the errno that stopped it, if any. */
  private acceptWaiting(listener: number): string | null {
    for (let i = 0; i < ACCEPTS_PER_DISPATCH && !this.isClosed; i++) {
      const fd = libc.accept(listener, null, null, NON_BLOCKING | CLOSE_ON_EXEC);
      if (fd < 0) {
        const errno = lastErrno();
        if (errno === 'EAGAIN') this.failures = 0;
        return errno === 'EAGAIN' ? null : errno;
      }
      const line = new Line(fd, this.epoll, this);
      this.strangers.add(line);
      line.read();
      if (this.refusingFor === null) this.failures = 0;
      else if (this.strangers.has(line)) this.displaceStranger();
      if (this.strangers.size > MAX_STRANGERS) this.displaceStranger();
    }
    return null;
  }

  private refuseWaiting(listener: number, shortage: RankwireError): void {
    this.reserve?.close();
    this.reserve = null;
    this.refusingFor = shortage;
    try {
      this.acceptWaiting(listener);
    } finally {
      this.refusingFor = null;
    }
    try {
      if (!this.isClosed) this.reserve = new Epoll();
    } catch {
      // Another thread took the descriptor. The next refusal tries again.
    }
  }

  private displaceStranger(): void {
    const [oldest] = this.strangers;
    oldest?.write(Frame.Busy);
    oldest?.end('displaced');
  }
}
