import { Block } from '../../framework/platform/block';
import { lastErrno, libc } from '../../framework/platform/libc';
import { clock } from '../../framework/progress/event-loop';
import { hasHungUp, peerPid } from './unix-socket';

const IOVEC_BYTES = 16;
/** Too short for a process to end, be reaped and have its pid taken. */
const TRUSTED_MS = 0.2;

/** Copies to and from another process's ordinary memory, by cross-memory attach. A bad address fails, and harms nothing. */
export class PeerProcess {
  /** False once the kernel has refused, as it does under Yama or seccomp, or across PID namespaces. */
  isOpen: boolean;
  private readonly pid: number;
  private seenAliveAt = -Infinity;
  private readonly iovecs = Block.allocate(2 * IOVEC_BYTES);

  /** Another process can take the pid only after `socket` has hung up. */
  constructor(private readonly socket: number) {
    this.pid = peerPid(socket);
    this.isOpen = this.pid > 0;
  }

  get hasEnded(): boolean {
    const now = clock();
    if (now - this.seenAliveAt < TRUSTED_MS) return false;
    if (hasHungUp(this.socket)) return true;
    this.seenAliveAt = now;
    return false;
  }

  read(local: number, remote: number, length: number): boolean {
    return this.copy(libc.processRead, local, remote, length) && !this.hasEnded;
  }

  write(local: number, remote: number, length: number): boolean {
    return !this.hasEnded && this.copy(libc.processWrite, local, remote, length);
  }

  private copy(call: typeof libc.processRead, local: number, remote: number, length: number): boolean {
    'no inline';
    const { iovecs } = this;
    iovecs.setSize(0, local);
    iovecs.setSize(8, length);
    iovecs.setSize(IOVEC_BYTES, remote);
    iovecs.setSize(IOVEC_BYTES + 8, length);
    const copied = call(this.pid, iovecs.address, 1, iovecs.address + IOVEC_BYTES, 1, 0);
    if (copied < 0 && lastErrno() !== 'EFAULT') this.isOpen = false;
    return copied === length;
  }
}
