import { performance } from 'node:perf_hooks';
import type { ProgressSource } from '../contracts/progress';
import { libc } from '../native/libc';
import { watchReadable, type ReadableWatch } from '../native/readable';
import { SLICE_MS } from './slice';

const POLLIN = 1;
const LONGEST_BACK_OFF_MS = 20;

interface Watch {
  readonly source: ProgressSource;
  readonly fd: number;
  readonly handle: ReadableWatch;
}

/** What a runtime polls, and the two ways to sleep on it: blocked in poll(), or on the event loop. */
export class Sources {
  /** Kept apart so that, with one transport, each call in a poll has one target and is inlined. */
  last: ProgressSource | null = null;
  private sources: ProgressSource[] = [];
  private watches: Watch[] = [];
  /** struct pollfd: the descriptor, then the events asked for and, in the upper half, those that came. */
  private pollFds = new Int32Array(0);

  constructor(private readonly onWoken: () => void) {}

  add(source: ProgressSource): void {
    this.sources = [...this.sources, source];
    this.setWatches([...this.watches, ...(source.descriptors ?? []).map((fd) => this.watch(source, fd))]);
  }

  /** Call it before the source closes its descriptors. */
  remove(source: ProgressSource): void {
    this.sources = this.sources.filter((other) => other !== source);
    for (const watch of this.watches) if (watch.source === source) watch.handle.close();
    this.setWatches(this.watches.filter((watch) => watch.source !== source));
  }

  poll(): number {
    const { sources } = this;
    let events = 0;
    for (let i = 0; i < sources.length; i++) events += sources[i].progress();
    return this.last === null ? events : events + this.last.progress();
  }

  /** Handles what has arrived, for at most half a slice. False if there was nothing. */
  drain(): boolean {
    if (this.poll() === 0) return false;
    for (const end = performance.now() + SLICE_MS / 2; this.poll() > 0 && performance.now() < end;);
    return true;
  }

  /** Also looks behind the descriptors, where new connections and hang-ups wait. It costs a system call. */
  pollThoroughly(): void {
    this.sleep(0);
    this.drain();
  }

  /** While `action` runs, a poll does nothing: a transport is in mid-call, and must not be entered again. */
  withhold(action: () => void): void {
    const { sources, last } = this;
    this.sources = [];
    this.last = null;
    try {
      action();
    } finally {
      this.sources = [...sources, ...this.sources];
      this.last = last;
    }
  }

  /** How long the runtime may sleep, given how long nothing has happened. */
  prepareToSleep(idleMs: number): number {
    const backOff = Math.min(Math.max(idleMs / 8, 1), LONGEST_BACK_OFF_MS);
    let sleepMs = Infinity;
    for (const source of this.sources) sleepMs = Math.min(sleepMs, source.prepareToSleep?.() ?? backOff);
    return Math.min(sleepMs, this.last?.prepareToSleep?.() ?? Infinity);
  }

  /** Blocks until a descriptor is readable or the time is up. False if a signal cut the sleep short. */
  sleep(ms: number): boolean {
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
