import { performance } from 'node:perf_hooks';
import type { RankwireError } from '../../framework/errors';
import { findShortage } from '../base/shortage';
import type { StallNote } from './messages';

const PROBE_INTERVAL_MS = 100;

export interface Watch {
  /** Returns whether anything came of it. */
  check(now: number): boolean;
}

export interface WatchHost {
  readonly lossTimeout: number;
  /** Those whose `check` is due whenever the completion queue is empty. */
  readonly watched: Set<Watch>;
  /** Whether the provider holds an operation of ours, whose end would make room. */
  hasOpenOperations(): boolean;
}

export interface StallListener {
  tell(note: StallNote): void;
  giveUp(reason: string, shortage: RankwireError | null): void;
}

/**
 * Ends the retries of an endpoint that the provider keeps refusing. FI_EAGAIN is all that it says when either side cannot
 * connect, and also while the peer computes. So the peer is probed on the lifeline, and only answered probes count
 * towards the loss timeout: each shows that both sides were making progress.
 */
export class StallWatch implements Watch {
  /** What the last refusal named, if anything. */
  shortage: RankwireError | null = null;
  private peerShortage = '';
  private probes = 0;
  private awaitsAnswer = false;
  private nextProbe = 0;
  private refusalsSeen = 0;

  constructor(
    private readonly host: WatchHost,
    private readonly endpoint: { refusals: number },
    private readonly listener: StallListener,
  ) {}

  start(): void {
    this.probes = this.refusalsSeen = 0;
    this.nextProbe = performance.now() + PROBE_INTERVAL_MS;
    this.host.watched.add(this);
  }

  stop(): void {
    this.endpoint.refusals = 0;
    this.host.watched.delete(this);
  }

  check(now: number): boolean {
    const { refusals } = this.endpoint;
    if (refusals > 0 && now < this.nextProbe) return false;
    // Either it was accepted, or nobody tries any more.
    if (refusals === 0 || refusals === this.refusalsSeen) {
      this.stop();
      return false;
    }
    this.refusalsSeen = refusals;
    this.nextProbe = now + PROBE_INTERVAL_MS;
    if (this.awaitsAnswer || this.host.hasOpenOperations()) return false;
    this.awaitsAnswer = ++this.probes * PROBE_INTERVAL_MS < this.host.lossTimeout;
    if (this.awaitsAnswer) this.listener.tell({ stall: 'probe', shortage: '' });
    else this.listener.tell({ stall: 'verdict', shortage: this.giveUp()?.message ?? '' });
    return !this.awaitsAnswer;
  }

  onNote({ stall, shortage }: StallNote): void {
    if (stall === 'probe') return this.listener.tell({ stall: 'answer', shortage: findShortage()?.message ?? '' });
    this.peerShortage = shortage;
    if (stall === 'answer') this.awaitsAnswer = false;
    else this.giveUp();
  }

  /** Returns the limit that this side is at, if any. */
  private giveUp(): RankwireError | null {
    const shortage = (this.endpoint.refusals > 0 ? this.shortage : null) ?? findShortage();
    const why = this.peerShortage ? `on its side, ${this.peerShortage}` : 'FI_LOG_LEVEL=warn makes libfabric say more';
    const reason = `libfabric took nothing for ${this.host.lossTimeout} ms though both sides were ready; ${why}`;
    this.listener.giveUp(reason, shortage);
    return shortage;
  }
}
