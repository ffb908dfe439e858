import { constants } from 'node:os';
import { END_OF_STREAM, type ByteStream, type ReadyHandler } from '../contracts/sockets';
import { READABLE, WRITABLE, type Epoll } from '../platform/epoll';
import { koffi } from '../platform/koffi';
import { errnoName, libc } from '../platform/libc';
import { isHostSilent, keepAlive, unacknowledgedBytes } from '../platform/tcp';
import { closeNow, closeWithThread } from '../platform/thread-end';
import { loosen } from '../shapes';
import type { Revisited, Revisits } from './revisits';

const [MSG_NOSIGNAL, MSG_MORE] = [0x4000, 0x8000];
const { EAGAIN, ETIMEDOUT } = constants.errno;

export interface StreamOwner {
  readonly epoll: Epoll;
  readonly revisits: Revisits;
  readonly streams: Set<DescriptorStream>;
  /** What the handlers have returned in this dispatch. */
  events: number;
  /** Runs `check` from progress, within about half a second. */
  checkLater(check: () => void): void;
}

/** A TCP or Unix socket, read and written by system calls straight from and into the caller's memory. */
export class DescriptorStream implements ByteStream, Revisited {
  failure: NodeJS.ErrnoException | null = null;
  handler: ReadyHandler | null = null;
  isRevisitDue = false;
  private hasEnded = false;
  private wantsRoom = false;
  /** 0 for a Unix socket, and until it is set. */
  private lossTimeout = 0;
  private needsSilenceCheck = false;

  constructor(
    private fd: number,
    private readonly owner: StreamOwner,
  ) {
    owner.streams.add(this);
    closeWithThread(fd);
    loosen(this);
  }

  watch(handler: ReadyHandler | null): void {
    if (this.fd < 0) return;
    this.handler = handler;
    this.updateWatch();
  }

  revisit(): void {
    this.owner.revisits.add(this);
  }

  read(into: Uint8Array, offset: number, length: number): number {
    const count = libc.recvAt(this.fd, Number(koffi.address(into)) + offset, length, 0);
    if (count > 0) return count;
    if (count < 0) this.noteErrno();
    return count === 0 || this.hasEnded ? END_OF_STREAM : 0;
  }

  write(data: Uint8Array, offset: number, length: number, hasMore: boolean): number {
    const flags = hasMore ? MSG_NOSIGNAL | MSG_MORE : MSG_NOSIGNAL;
    const count = libc.sendAt(this.fd, Number(koffi.address(data)) + offset, length, flags);
    if (count < 0) this.noteErrno();
    if (count < length) this.setWantsRoom(true);
    if (this.needsSilenceCheck) this.scheduleSilenceCheck();
    return Math.max(count, 0);
  }

  isAcknowledged(): boolean {
    return this.lossTimeout === 0 || unacknowledgedBytes(this.fd) === 0;
  }

  setLossTimeout(ms: number): void {
    if (!keepAlive(this.fd, ms)) return;
    this.lossTimeout = ms;
    this.scheduleSilenceCheck();
  }

  close(): void {
    if (!this.owner.streams.delete(this)) return;
    this.watch(null);
    closeNow(this.fd);
    this.fd = -1;
    this.hasEnded = true;
  }

  private readonly onReady = (): void => {
    this.setWantsRoom(false);
    const events = this.handler!();
    this.owner.events += events;
  };

  private setWantsRoom(wantsRoom: boolean): void {
    if (wantsRoom === this.wantsRoom || this.fd < 0) return;
    this.wantsRoom = wantsRoom;
    this.updateWatch();
  }

  private updateWatch(): void {
    const { epoll } = this.owner;
    if (this.handler !== null)
      return epoll.watch(this.fd, this.wantsRoom ? READABLE | WRITABLE : READABLE, this.onReady);
    epoll.forget(this.fd);
    closeWithThread(this.fd);
  }

  private noteErrno(): void {
    const errno = koffi.errno();
    if (errno !== EAGAIN) this.fail(errno);
  }

  /** The kernel tells a socket's error only once, to a read or to a write. */
  private fail(errno: number): void {
    const code = errnoName(errno);
    this.failure ??= Object.assign(new Error(code), { code });
    this.hasEnded = true;
    this.revisit();
  }

  private scheduleSilenceCheck(): void {
    this.needsSilenceCheck = false;
    this.owner.checkLater(this.checkSilence);
  }

  /** Keep-alive probes stop while there is data to send, and the kernel would retransmit that for a quarter of an hour. */
  private readonly checkSilence = (): void => {
    if (this.hasEnded) return;
    if (this.isAcknowledged()) this.needsSilenceCheck = true;
    else if (isHostSilent(this.fd, this.lossTimeout)) this.fail(ETIMEDOUT);
    else this.scheduleSilenceCheck();
  };
}
