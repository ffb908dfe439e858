import type { RingReader } from './ring';

/** Up to this many rings are cheap enough to poll whether or not they are in use. */
const ALWAYS_HOT = 4;
const POLLS_PER_GLANCE = 8;

/**
 * Keeps the cost of a poll independent of how many peers are idle. Hot rings are polled every time. A cold ring has
 * asked its writer for a wake-up, and is also glanced at in turn.
 */
export class Poller {
  private hot: RingReader[] = [];
  private readonly cold: RingReader[] = [];
  private nextCold = 0;
  private emptyPolls = 0;

  poll(): number {
    const { hot } = this;
    let events = 0;
    for (let i = 0; i < hot.length; i++) events += hot[i].read();
    return events > 0 || this.cold.length === 0 || !this.isGlanceDue() ? events : this.glance();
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
    this.hot = this.hot.filter((ring) => ring.active || !this.cool(ring));
    for (const ring of this.hot) ring.active = false;
  }

  /** False if a fragment is waiting. */
  coolAll(): boolean {
    if (this.hot.length > 0) this.hot = this.hot.filter((ring) => !this.cool(ring));
    return this.hot.length === 0;
  }

  private isGlanceDue(): boolean {
    this.emptyPolls = (this.emptyPolls + 1) % POLLS_PER_GLANCE;
    return this.emptyPolls === 0 || this.hot.length === 0;
  }

  private cool(ring: RingReader): boolean {
    return ring.requestWakeUp() && this.cold.push(ring) > 0;
  }

  private glance(): number {
    if (++this.nextCold >= this.cold.length) this.nextCold = 0;
    const ring = this.cold[this.nextCold];
    const events = ring.read();
    if (events > 0) this.heat(ring);
    return events;
  }
}
