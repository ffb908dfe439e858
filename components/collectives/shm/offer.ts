import type {
  Algorithm,
  CollectiveCall,
  CollectiveGroup,
  CollectivesOffer,
  Direct,
  Messenger,
} from '../../../framework/contracts/algorithms';
import type { ElementType } from '../../../framework/contracts/memory';
import type { Counter } from '../../../framework/counters';
import type { Logger } from '../../../framework/logger';
import type { Thresholds } from '../base/params';
import * as chunked from './chunked';
import { SegmentMemory } from './memory';
import * as oneRound from './one-round';
import { Segment, type SegmentCounters } from './segment';
import { shareSegment } from './set-up';

/** What the offers of one runtime share. */
export interface Shared extends SegmentCounters {
  readonly maxSegments: number;
  readonly copyLimit: number;
  readonly thresholds: Thresholds;
  readonly log: Logger;
  /** Those that have a segment, or are setting one up, and their number. */
  readonly offers: Set<SegmentOffer>;
  readonly segments: Counter;
}

/** The longest slot of a call of one round. A reduction's temporaries must fit in the scratch memory. */
const ONE_ROUND_BYTES = 16 * 1024;

export class SegmentOffer implements CollectivesOffer {
  private memory: SegmentMemory | null = null;
  private segment: Segment | null = null;
  private isRefused = false;

  constructor(
    private readonly group: CollectiveGroup,
    private readonly shared: Shared,
  ) {}

  select(call: CollectiveCall): Algorithm | null {
    const name = this.isRefused ? null : this.choose(call);
    const { segment } = this;
    if (name === null) return null;
    if (segment !== null)
      return { name, direct: (element) => ({ start: this.prepare(segment, name, call, element), wait: segment }) };
    // Setting up waits for every rank, which the root of a short broadcast and the leaves of a short reduce must not.
    if (name === 'flat' && (call.kind === 'broadcast' || call.kind === 'reduce')) return null;
    return { name, setUp: (messenger) => this.setUp(messenger) };
  }

  free(): void {
    const { offers, segments } = this.shared;
    this.memory?.release();
    this.memory = this.segment = null;
    this.isRefused = true;
    offers.delete(this);
    segments.value = offers.size;
  }

  private choose({ kind, bytes, isEven }: CollectiveCall): 'flat' | 'chunked' | 'sliced' | null {
    const { thresholds, copyLimit } = this.shared;
    if (kind === 'barrier') return 'flat';
    if (kind === 'reduce' || kind === 'allreduce')
      return bytes > Math.min(thresholds[`${kind}Threshold`], ONE_ROUND_BYTES) ? 'sliced' : 'flat';
    if (!(kind === 'broadcast' || kind === 'allgather' || kind === 'alltoall') || !isEven || bytes > copyLimit)
      return null;
    return bytes * (kind === 'alltoall' ? this.group.size : 1) > ONE_ROUND_BYTES ? 'chunked' : 'flat';
  }

  private prepare(segment: Segment, name: string, call: CollectiveCall, element: ElementType): Direct['start'] {
    const { kind, reducer } = call;
    const kernel = reducer && this.memory!.kernelOf(reducer);
    if (kind === 'barrier') return oneRound.barrier(segment, call, element);
    if (kernel !== null)
      return name === 'flat'
        ? oneRound.reduction(segment, call, element, kernel)
        : chunked.reduction(segment, call, kernel);
    const algorithms = name === 'flat' ? oneRound : chunked;
    return (kind === 'broadcast' ? algorithms.broadcast : algorithms.exchange)(segment, call, element);
  }

  private *setUp(messenger: Messenger): Generator<void, void> {
    const { offers, segments, maxSegments, log } = this.shared;
    const hasRoom = offers.size < maxSegments;
    if (hasRoom) segments.value = offers.add(this).size;
    const map = (fd: number, bytes: number) => void (this.memory = new SegmentMemory(fd, bytes));
    try {
      if (yield* shareSegment(this.group, messenger, hasRoom, map, log))
        this.segment = new Segment(this.group, this.memory!.buffer, this.shared);
    } finally {
      if (this.segment === null) this.free();
    }
  }
}
