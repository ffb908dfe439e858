import type { Device, Fence } from '../../../framework/contracts/accelerator';
import type { ProgressSource } from '../../../framework/contracts/progress';
import { asRankwireError, type RankwireError } from '../../../framework/errors';
import { clock } from '../../../framework/progress/event-loop';
import type { Progress } from '../../../framework/progress/progress';
import { Queue } from '../../../framework/queue';

/** A queue that has not advanced for this long is behind something other than a copy, such as a program's kernel. */
const STALLED_MS = 1;
const LONGEST_SLEEP_MS = 8;

/** How long a step may hold the thread. `briefly` is for as long as the device's queue is not stalled. */
export type Wait = 'never' | 'briefly' | 'always';

/** A fence, and what has become of it. */
export interface Mark {
  readonly fence: Fence;
  passed: boolean;
  failure: RankwireError | null;
}

/** Follows a device's queue for the progress engine. The queue runs in order, so only its oldest fence is polled. */
export class Timeline implements ProgressSource {
  private readonly pending = new Queue<Mark>();
  private readonly tasks = new Set<{ condition(): boolean; listener?(): void }>();
  private advancedAt = 0;
  private hasAdvanced = false;
  private isAwaited = false;

  constructor(
    private readonly device: Device,
    private readonly engine: Progress,
  ) {
    engine.add(this);
  }

  mark(): Mark {
    const mark = { fence: this.device.fence(), passed: false, failure: null };
    if (this.pending.length === 0) this.advancedAt = clock();
    this.pending.push(mark);
    return mark;
  }

  /** Whether the mark has passed, after waiting as allowed. A fence that cannot be polled is always waited for. */
  reach(mark: Mark, wait: Wait): boolean {
    if (wait === 'always' || !mark.fence.isDone) {
      while (!mark.passed) this.retire();
    } else if (wait === 'briefly') {
      do this.poll();
      while (!mark.passed && clock() - this.advancedAt < STALLED_MS);
    }
    if (!mark.passed) this.isAwaited = true;
    return mark.passed;
  }

  /** Progress tests `condition` whenever the queue has advanced, until it holds. Neither function may throw. */
  when(condition: () => boolean, listener?: () => void): void {
    this.tasks.add({ condition, listener });
    this.engine.attend();
  }

  progress(): number {
    let events = this.poll();
    if (this.tasks.size === 0 || (this.pending.length > 0 && !this.hasAdvanced)) return events;
    this.hasAdvanced = false;
    for (const task of [...this.tasks]) {
      if (!task.condition() || !this.tasks.delete(task)) continue;
      task.listener?.();
      events++;
    }
    return events;
  }

  /** No descriptor announces a fence, so copies are polled for, and a stalled queue is asked at growing intervals. */
  prepareToSleep(): number {
    const isAwaited = this.isAwaited || this.pending.length > 0 || this.tasks.size > 0;
    this.isAwaited = false;
    if (!isAwaited) return Infinity;
    const stalledMs = clock() - this.advancedAt;
    return stalledMs < STALLED_MS ? 0 : Math.min(Math.max(stalledMs / 8, 1), LONGEST_SLEEP_MS);
  }

  /** Waits for the queue, and lets the tasks end. */
  close(): void {
    while (this.pending.length > 0) {
      while (this.pending.length > 0) this.retire();
      this.progress();
    }
    this.engine.remove(this);
  }

  private poll(): number {
    let passed = 0;
    for (; this.pending.peek()?.fence.isDone?.(); passed++) this.retire();
    return passed;
  }

  private retire(): void {
    const mark = this.pending.shift()!;
    try {
      mark.fence.wait();
    } catch (thrown) {
      mark.failure = asRankwireError(thrown, 'COMPONENT_FAILED', this.device.name);
    }
    mark.passed = this.hasAdvanced = true;
    this.advancedAt = clock();
  }
}
