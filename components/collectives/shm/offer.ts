import type {
  Algorithm,
  CollectiveCall,
  CollectiveGroup,
  CollectivesOffer,
  Direct,
  Messenger,
} from '../../../framework/contracts/algorithms';
import type { ElementType } from '../../../framework/contracts/memory';
import type { Logger } from '../../../framework/logger';
import type { Thresholds } from '../base/params';
import * as chunked from './chunked';
import { ONE_ROUND_BYTES } from './layout';
import { barrier, oneRound } from './one-round';
import { Segment } from './segment';
import { shareSegment } from './set-up';

/** What the offers of one runtime share. */
export interface Shared {
  readonly maxSegments: number;
  readonly copyLimit: number;
  readonly thresholds: Thresholds;
  readonly log: Logger;
  /** Those that have a segment, or are setting one up. */
  readonly offers: Set<SegmentOffer>;
  /** How many segments there have been. */
  made: number;
  /** What the segments that are gone had counted. */
  readonly past: Record<Count, number>;
}

export type Count = 'rounds' | 'bytesWritten';

/** A segment costs milliseconds. After so many, a communicator must show that it is here to stay. */
const UNEARNED_SEGMENTS = 16;

export class SegmentOffer implements CollectivesOffer {
  private segment: Segment | null = null;
  private state: 'new' | 'put off' | 'ready' | 'refused' = 'new';

  constructor(
    private readonly group: CollectiveGroup,
    private readonly shared: Shared,
  ) {}

  select(call: CollectiveCall): Algorithm | null {
    const isRefused = this.state === 'refused' || (this.state === 'put off' && !this.group.isEstablished);
    const name = isRefused ? null : this.choose(call);
    if (name === null) return null;
    if (this.state === 'ready') return { name, direct: (element) => this.prepare(name, call, element) };
    // Setting up waits for every rank, which the root of a short broadcast and the leaves of a short reduce must not.
    if (name === 'flat' && (call.kind === 'broadcast' || call.kind === 'reduce')) return null;
    return { name, setUp: (messenger) => this.setUp(messenger) };
  }

  count(what: Count): number {
    return this.segment?.rounds[what].value ?? 0;
  }

  free(): void {
    const { offers, past } = this.shared;
    past.rounds += this.count('rounds');
    past.bytesWritten += this.count('bytesWritten');
    this.segment?.release();
    this.segment = null;
    this.state = 'refused';
    offers.delete(this);
  }

  private choose({ kind, bytes, isEven }: CollectiveCall): 'flat' | 'chunked' | 'sliced' | null {
    const { thresholds, copyLimit } = this.shared;
    if (kind === 'barrier') return 'flat';
    if (kind === 'reduce' || kind === 'allreduce')
      return bytes > Math.min(thresholds[`${kind}Threshold`], ONE_ROUND_BYTES) ? 'sliced' : 'flat';
    if (!(kind === 'broadcast' || kind === 'allgather' || kind === 'alltoall') || !isEven || bytes > copyLimit)
      return null;
    return bytes * (kind === 'broadcast' ? 1 : this.group.size) > ONE_ROUND_BYTES ? 'chunked' : 'flat';
  }

  private prepare(name: string, call: CollectiveCall, element: ElementType): Direct {
    const segment = this.segment!;
    if (call.kind === 'barrier') return { start: barrier(segment), wait: segment };
    if (name === 'flat') return { start: oneRound(segment, call, element), wait: segment };
    if (name === 'sliced') return chunked.reduction(segment, call);
    return call.kind === 'broadcast' ? chunked.broadcast(segment, call) : chunked.exchange(segment, call);
  }

  private *setUp(messenger: Messenger): Generator<void, void> {
    const { group, shared } = this;
    const map = (fd: number) => void (this.segment = new Segment(group, fd));
    const isEarned = group.isEstablished || shared.made < UNEARNED_SEGMENTS;
    const hasRoom = shared.offers.size < shared.maxSegments;
    const isWilling = hasRoom && (isEarned || group.rank > 0);
    if (isWilling) shared.offers.add(this);
    let isShared = false;
    try {
      isShared = yield* shareSegment(group, messenger, isWilling, map, shared.log);
    } finally {
      if (isShared) shared.made++;
      else this.free();
    }
    this.state = isShared ? 'ready' : group.isEstablished ? 'refused' : 'put off';
  }
}
