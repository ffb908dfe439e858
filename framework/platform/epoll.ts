import { Block } from './block';
import { checked, CLOSE_ON_EXEC, libc } from './libc';
import { closeNow, closeWithThread, leaveOpenWithThread } from './thread-end';

export const READABLE = 0x1;
export const WRITABLE = 0x4;

const [ADD, REMOVE, MODIFY] = [1, 2, 3];
// struct epoll_event is packed on x86-64 alone.
const [EVENT_BYTES, DATA_OFFSET] = process.arch === 'x64' ? [12, 4] : [16, 8];
const BATCH = 64;

function create(): number {
  const epoll = checked(libc.epollCreate(CLOSE_ON_EXEC), 'epoll_create1');
  closeWithThread(epoll);
  return epoll;
}

function control(epoll: number, operation: number, fd: number, events: number): void {
  const event = Buffer.alloc(EVENT_BYTES);
  event.writeUInt32LE(events);
  event.writeInt32LE(fd, DATA_OFFSET);
  checked(libc.epollControl(epoll, operation, fd, event), 'epoll_ctl');
}

/** Gathers changing descriptors behind one that a runtime can sleep on. Level-triggered; hang-ups are always reported. */
export class Epoll {
  readonly fd = create();
  private readonly handlers = new Map<number, () => void>();
  private readonly ready = Block.allocate(EVENT_BYTES * BATCH);

  /**
   * Adds a descriptor, or changes its events and handler. A handler must tolerate a call with nothing to do. If a
   * worker thread ends with the descriptor still watched, it is closed.
   */
  watch(fd: number, events: number, handler: () => void): void {
    control(this.fd, this.handlers.has(fd) ? MODIFY : ADD, fd, events);
    this.handlers.set(fd, handler);
    closeWithThread(fd);
  }

  /** Call it before closing the descriptor. */
  forget(fd: number): void {
    if (!this.handlers.delete(fd)) return;
    libc.epollControl(this.fd, REMOVE, fd, null);
    leaveOpenWithThread(fd);
  }

  /** Runs the handlers of the ready descriptors, without blocking, and returns how many there were. */
  dispatch(): number {
    const count = libc.epollWait(this.fd, this.ready.address, BATCH, 0);
    for (let i = 0; i < count; i++) {
      this.handlers.get(this.ready.view.getInt32(i * EVENT_BYTES + DATA_OFFSET, true))?.();
    }
    return Math.max(count, 0);
  }

  close(): void {
    for (const fd of this.handlers.keys()) leaveOpenWithThread(fd);
    closeNow(this.fd);
  }
}
