import { Block } from '../../framework/platform/block';
import { lastErrno, libc } from '../../framework/platform/libc';
import { clock } from '../../framework/progress/event-loop';
import { hasHungUp, peerPid } from './unix-socket';

const IOVEC_BYTES = 16;
const WORD = 2 ** 32;
/** Too short for a process to end, be reaped and have its pid taken. */
const TRUSTED_MS = 0.2;

/** Copies to and from another process's ordinary memory, by cross-memory attach. A bad address fails, and harms nothing. */
export class PeerProcess {
  /** False once the kernel has refused, as it does under Yama or seccomp, or across PID namespaces. */
  isOpen: boolean;
  private readonly pid: number;
  private seenAliveAt = -Infinity;
  private readonly iovecs = Block.allocate(2 * IOVEC_BYTES);
  private readonly words = new Uint32Array(this.iovecs.bytes.buffer, this.iovecs.bytes.byteOffset, 8);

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
    return this.copy(libc.processRead, local, remote, length);
  }

  write(local: number, remote: number, length: number): boolean {
    return this.copy(libc.processWrite, local, remote, length);
  }

  private copy(call: typeof libc.processRead, local: number, remote: number, length: number): boolean {
    'no inline';
    const { words } = this;
    const { address } = this.iovecs;
    words[0] = local;
    words[1] = local / WORD;
    words[2] = length;
    words[4] = remote;
    words[5] = remote / WORD;
    words[6] = length;
    const copied = call(this.pid, address, 1, address + IOVEC_BYTES, 1, 0);
    if (copied < 0 && lastErrno() !== 'EFAULT') this.isOpen = false;
    return copied === length;
  }
}
