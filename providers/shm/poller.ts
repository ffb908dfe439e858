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
  /** When a busy ring last went cold; NaN after the second look. */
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
    this.coolUnless((ring) => ring.active);
    for (const ring of this.hot) ring.active = false;
  }

  /** Cools every ring, and returns how long the runtime may sleep. */
  prepareToSleep(): number {
    this.coolUnless(null);
    if (this.hot.length > 0) return 0;
    if (Number.isNaN(this.cooledAt)) return Infinity;
    if (clock() - this.cooledAt < SECOND_LOOK_MS / 10) return SECOND_LOOK_MS;
    this.cooledAt = NaN;
    for (const ring of this.cold.filter((cold) => cold.hasFragment())) this.heat(ring);
    return this.hot.length > 0 ? 0 : Infinity;
  }

  /** Cools the hot rings that have no fragment waiting. */
  private coolUnless(isSpared: ((ring: RingReader) => boolean) | null): void {
    const { hot } = this;
    for (let i = hot.length - 1; i >= 0; i--) {
      const ring = hot[i];
      if (isSpared?.(ring)) continue;
      if (!ring.requestWakeUp()) this.cooledAt = clock();
      if (ring.hasFragment()) continue;
      hot[i] = hot[hot.length - 1];
      hot.pop();
      this.cold.push(ring);
    }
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
