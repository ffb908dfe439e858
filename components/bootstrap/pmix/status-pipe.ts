import { readSync } from 'node:fs';
import { bindLibc, checked, CLOSE_ON_EXEC, libc } from '../../../framework/platform/libc';
import { watchReadable } from '../../../framework/platform/readable';

interface Stdio {
  fdopen(fd: number, mode: string): number;
  setbuf(stream: number, buffer: null): void;
}

/**
 * A C callback `void (int status, void *data)` that never waits for this thread. One written in JavaScript would stop
 * the library's thread until the event loop turned, and any blocking call into the library meanwhile would deadlock.
 * So the callback is libc's `putw(int, FILE *)`, and its data an unbuffered stream into a pipe.
 */
export class StatusPipe {
  readonly callback = libc.dlsym(0, 'putw');
  /** Never closed: the library may call back after a wait was given up. */
  readonly data: number;
  private readonly readEnd: number;

  constructor() {
    const stdio = bindLibc<Stdio>({
      fdopen: 'uintptr_t fdopen(int, const char *)',
      setbuf: 'void setbuf(uintptr_t, void *)',
    });
    const ends = new Int32Array(2);
    checked(libc.pipe(ends, CLOSE_ON_EXEC), 'pipe2');
    this.readEnd = ends[0];
    this.data = checked(stdio.fdopen(ends[1], 'w') || -1, 'fdopen');
    stdio.setbuf(this.data, null);
  }

  /** The status of the next callback. The caller keeps the event loop alive. */
  next(): Promise<number> {
    return new Promise((resolve) => {
      const watch = watchReadable(this.readEnd, () => {
        watch.close();
        const status = new Int32Array(1);
        readSync(this.readEnd, status);
        resolve(status[0]);
      });
    });
  }
}
