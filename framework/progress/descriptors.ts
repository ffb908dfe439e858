import type { ProgressSource } from '../contracts/progress';
import { libc } from '../platform/libc';
import { watchReadable, type ReadableWatch } from '../platform/readable';
import { IS_NATIVE } from '../platform/support';

const POLLIN = 1;

/** A source with no descriptors that can end a sleep all the same. A runtime on the portable way has one at most. */
export interface Blocker extends ProgressSource {
  /** Blocks until there may be work, or the time is up. */
  block(ms: number): void;
}

const NO_BLOCKER: Blocker = {
  progress: () => 0,
  block: (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
};

interface Watch {
  readonly source: ProgressSource;
  readonly fd: number;
  readonly handle: ReadableWatch;
}

/** The sources' descriptors, and the two ways to sleep on them: on the event loop, or blocked in poll(). */
export class Descriptors {
  private watches: Watch[] = [];
  /** struct pollfd: the descriptor, then the events asked for and, in the upper half, those that came. */
  private pollFds = new Int32Array(0);
  private blocker = NO_BLOCKER;

  /** `onWoken` is called from the event loop, after a source's `onReadable`. */
  constructor(private readonly onWoken: () => void) {}

  add(source: ProgressSource | Blocker): void {
    if ('block' in source) this.blocker = source;
    this.setWatches([...this.watches, ...(source.descriptors ?? []).map((fd) => this.watch(source, fd))]);
  }

  remove(source: ProgressSource): void {
    if (source === this.blocker) this.blocker = NO_BLOCKER;
    for (const watch of this.watches) if (watch.source === source) watch.handle.close();
    this.setWatches(this.watches.filter((watch) => watch.source !== source));
  }

  /** Blocks until a descriptor is readable or the time is up. False if a signal cut the sleep short. */
  block(ms: number): boolean {
    if (!IS_NATIVE) {
      this.blocker.block(ms);
      return true;
    }
    const { pollFds, watches } = this;
    if (libc.poll(pollFds, watches.length, Math.ceil(ms)) < 0) return false;
    for (let i = 0; i < watches.length; i++) if (pollFds[2 * i + 1] >>> 16) watches[i].source.onReadable?.();
    return true;
  }

  private watch(source: ProgressSource, fd: number): Watch {
    const handle = watchReadable(fd, () => {
      source.onReadable?.();
      this.onWoken();
    });
    return { source, fd, handle };
  }

  private setWatches(watches: Watch[]): void {
    this.watches = watches;
    this.pollFds = Int32Array.from(watches.flatMap(({ fd }) => [fd, POLLIN]));
  }
}
