import { clock } from '../../framework/progress/event-loop';
import { loosen } from '../../framework/shapes';
import type { RingReader } from './ring';

/** Up to this many rings are cheap enough to poll whether or not they are in use. */
const ALWAYS_HOT = 4;
const POLLS_PER_GLANCE = 8;
/** By then, a fragment that crossed a busy reader's request for a wake-up has long been visible. */
const SECOND_LOOK_MS = 1;

/**
 * Keeps the cost of a poll independent of how many peers are idle. Hot rings are polled every time. A cold ring has
 * asked its writer for a wake-up, and is also glanced at in turn.
 */
export class Poller {
  private readonly hot: RingReader[] = [];
  private readonly cold: RingReader[] = [];
  private nextCold = 0;
  private emptyPolls = 0;
  /** When a busy ring last asked for a wake-up; NaN after the second look. */
  private cooledAt = NaN;

  constructor() {
    loosen(this);
  }

  poll(): number {
    const { hot } = this;
    let events = 0;
    for (let i = 0; i < hot.length; i++) {
      const ring = hot[i];
      if (ring.words[ring.at] !== ring.sequence) continue;
      ring.deliver();
      events++;
    }
    return events > 0 || this.cold.length === 0 ? events : this.glance();
  }

  /** Adds a ring, or makes it hot. */
  heat(ring: RingReader): void {
    if (this.hot.includes(ring)) return;
    this.remove(ring);
    ring.active = true;
    this.hot.push(ring);
  }

  remove(ring: RingReader): void {
    for (const rings of [this.hot, this.cold]) if (rings.includes(ring)) rings.splice(rings.indexOf(ring), 1);
  }

  coolIdle(): void {
    if (this.hot.length <= ALWAYS_HOT) return;
    for (const ring of this.hot.splice(0)) {
      (ring.active || !this.arm(ring) ? this.hot : this.cold).push(ring);
      ring.active = false;
    }
  }

  /** Has every ring ask for a wake-up, and returns how long the runtime may sleep. */
  prepareToSleep(): number {
    const { hot } = this;
    for (let i = 0; i < hot.length; i++) if (!this.arm(hot[i])) return 0;
    if (hot.length > ALWAYS_HOT) this.cold.push(...hot.splice(0));
    if (Number.isNaN(this.cooledAt)) return Infinity;
    if (clock() - this.cooledAt < SECOND_LOOK_MS / 10) return SECOND_LOOK_MS;
    this.cooledAt = NaN;
    const missed = this.cold.filter((ring) => ring.hasFragment());
    for (const ring of missed) this.heat(ring);
    return missed.length > 0 ? 0 : Infinity;
  }

  /** False if a fragment is waiting. */
  private arm(ring: RingReader): boolean {
    if (!ring.requestWakeUp()) this.cooledAt = clock();
    return !ring.hasFragment();
  }

  private glance(): number {
    this.emptyPolls = (this.emptyPolls + 1) % POLLS_PER_GLANCE;
    if (this.emptyPolls !== 0 && this.hot.length > 0) return 0;
    if (++this.nextCold >= this.cold.length) this.nextCold = 0;
    const ring = this.cold[this.nextCold];
    if (!ring.hasFragment()) return 0;
    this.heat(ring);
    ring.deliver();
    return 1;
  }
}
