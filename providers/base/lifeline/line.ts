import { READABLE, WRITABLE, type Epoll } from '../../../framework/platform/epoll';
import { lastErrno, libc } from '../../../framework/platform/libc';

export const MAX_LIFELINE_MESSAGE = 1024;

/**
 * The caller sends `Greeting`, and the listener answers with its own, or with `Busy` to be called again. The caller may
 * have tried several addresses: it sends `Keep` on one line and closes the rest. Only then does `Message` follow.
 * A listener that has long been out of descriptors answers `Exhausted`, and hangs up.
 */
export const Frame = { Greeting: 0xa1, Busy: 0xa2, Keep: 0xa3, Message: 0xa4, Exhausted: 0xa5 } as const;

/** A kind, then a 16-bit length. */
const PREFIX_BYTES = 3;
const MSG_NOSIGNAL = 0x4000;
const FRAMES_PER_READ = 256;

export interface LineOwner {
  onFrame(line: Line, kind: number, body: Buffer): void;
  /** The line is closed already. */
  onEnd(line: Line, reason: string): void;
}

/** One non-blocking TCP connection that carries frames. */
export class Line {
  private readonly input = Buffer.alloc(PREFIX_BYTES + MAX_LIFELINE_MESSAGE);
  private filled = 0;
  private output = Buffer.alloc(0);
  private writeError: string | null = null;
  private isOpen = true;

  /** Takes over `fd`, even if it throws. */
  constructor(
    readonly fd: number,
    private readonly epoll: Epoll,
    public owner: LineOwner,
  ) {
    try {
      this.watch();
    } catch (error) {
      libc.close(fd);
      throw error;
    }
  }

  private get isFlushed(): boolean {
    return this.output.length === 0;
  }

  /** A failure is left for `read` to report. */
  write(kind: number, body: Uint8Array = Buffer.alloc(0)): void {
    this.output = Buffer.concat([this.output, Uint8Array.of(kind, body.length, body.length >> 8), body]);
    this.flush();
  }

  /** Hands the frames that have arrived to the owner. */
  read(): void {
    for (let frames = 0; this.isOpen && frames < FRAMES_PER_READ;) {
      const end = PREFIX_BYTES + (this.filled < PREFIX_BYTES ? 0 : this.input.readUInt16LE(1));
      if (end > this.input.length) return this.end('it does not speak this protocol');
      if (this.filled === end) {
        this.filled = 0;
        frames++;
        this.owner.onFrame(this, this.input[0], Buffer.from(this.input.subarray(PREFIX_BYTES, end)));
        continue;
      }
      const count = libc.recv(this.fd, this.input.subarray(this.filled), end - this.filled, 0);
      if (count > 0) this.filled += count;
      else if (count === 0) return this.end(this.writeError ?? 'it hung up');
      else if (lastErrno() === 'EAGAIN') return;
      else return this.end(this.writeError ?? lastErrno());
    }
  }

  end(reason: string): void {
    this.close();
    this.owner.onEnd(this, reason);
  }

  close(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.epoll.forget(this.fd);
    libc.close(this.fd);
  }

  private flush(): void {
    if (!this.isOpen || this.isFlushed) return;
    let count = libc.send(this.fd, this.output, this.output.length, MSG_NOSIGNAL);
    if (count < 0 && lastErrno() !== 'EAGAIN') {
      // The kernel tells a socket's error only once.
      this.writeError ??= lastErrno();
      count = this.output.length;
    }
    this.output = this.output.subarray(Math.max(count, 0));
    this.watch();
  }

  private watch(): void {
    this.epoll.watch(this.fd, this.isFlushed ? READABLE : READABLE | WRITABLE, () => {
      this.read();
      this.flush();
    });
  }
}
