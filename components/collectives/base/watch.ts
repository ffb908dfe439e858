import type { ProgressSource } from '../../../framework/contracts/progress';
import { clock } from '../../../framework/progress/event-loop';
import type { Progress } from '../../../framework/progress/progress';

const POLLS_PER_REVIEW = 4096;

export interface Watched {
  /** Returns whether anything happened. */
  poll(): boolean;
  /** Returns how long it can do without the next review, or null if it needs no more watching. */
  review(now: number, beforeSleep: boolean): number | null;
}

/** Polls the groups whose collectives are waiting. It is one of the runtime's sources only while there are any. */
export class Watch implements ProgressSource {
  private watched: Watched[] = [];
  private pollsUntilReview = POLLS_PER_REVIEW;

  constructor(private readonly driver: Progress) {}

  add(watched: Watched): void {
    if (this.watched.push(watched) === 1) this.driver.add(this);
  }

  progress(): number {
    const { watched } = this;
    let events = 0;
    for (let i = 0; i < watched.length; i++) if (watched[i].poll()) events++;
    this.pollsUntilReview -= watched.length;
    if (this.pollsUntilReview <= 0) this.review(false);
    return events;
  }

  prepareToSleep(): number {
    return this.review(true);
  }

  private review(beforeSleep: boolean): number {
    'no inline';
    const now = clock();
    let sleepMs = Infinity;
    this.pollsUntilReview = POLLS_PER_REVIEW;
    this.watched = this.watched.filter((watched) => {
      const allowedMs = watched.review(now, beforeSleep);
      sleepMs = Math.min(sleepMs, allowedMs ?? Infinity);
      return allowedMs !== null;
    });
    if (this.watched.length === 0) this.driver.remove(this);
    return sleepMs;
  }
}
