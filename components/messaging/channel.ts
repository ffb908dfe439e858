import type { Traffic } from '../../framework/contracts/messaging';
import type { Peer } from '../../framework/contracts/peers';
import type { Rma } from '../../framework/contracts/rma';
import type { Counter } from '../../framework/counters';
import type { RankwireError } from '../../framework/errors';
import type { Memory } from '../../framework/memory/memory';
import type { Progress } from '../../framework/progress/progress';
import { Flow, Turns } from './flow';
import type { FramePool } from './frame-pool';
import type { Stalls } from './stalls';
import type { MessageStore } from './store';

export const LANES = ['program', 'internal'] as const;
/** Not the program's limit: were that small, one group's collective could hold up another's for ever. */
const INTERNAL_LIMIT = 32 * 2 ** 20;

/** What all of a runtime's channels share. */
export interface Shared {
  readonly unexpectedLimit: number;
  readonly stalls: Stalls;
  readonly store: MessageStore;
  readonly frames: FramePool;
  readonly memory: Memory;
  readonly progress: Progress;
  readonly rma: () => Rma;
  /** Buffers through which strided and device data pass on their way into a fragment. */
  readonly spareStaging: Uint8Array[];
  readonly counters: Record<'eager' | 'pipelined' | 'rdma' | 'lentInPlace' | 'unexpected' | 'unexpectedBytes', Counter>;
}

/** The two ends of a long message, as the peer's fragments drive them. */
export interface LongSend {
  accepted(receiveId: number, bytes: number): void;
  taken(): void;
  declined(isFreed: boolean): void;
  conclude(error: RankwireError | null): void;
}

export interface LongReceive {
  destinationOf(length: number): Uint8Array | null;
  append(data: Uint8Array, offset: number, length: number): void;
  conclude(error: RankwireError | null): void;
}

/** Whoever has receives posted for the peer. */
export interface Receiver {
  isWaitingFor(rank: number): boolean;
  /** Fails the receives that can no longer be matched. Messages that have arrived stay receivable. */
  reconsider(): void;
  /** This side is closing, and will post no more receives. */
  shutDown(): void;
}

class NumberPool {
  private readonly spare: number[] = [];
  private next = 0;

  take(): number {
    return this.spare.pop() ?? this.next++;
  }

  giveBack(number: number): void {
    this.spare.push(number);
  }
}

class TrafficCount implements Traffic {
  messages = 0;
  /** A double from the start, so that V8 keeps its compiled code when the count passes 2 GiB. */
  bytes = -0;

  add(bytes: number): void {
    this.messages++;
    this.bytes += bytes;
  }
}

/** Messaging's state for one peer. */
export class Channel {
  readonly eagerLimit: number;
  readonly eagerLimitUnderPressure: number;
  readonly flows: readonly Flow[];
  /** The long messages that are streaming to the peer, and those that are being read from its memory. */
  readonly streams: Turns;
  readonly reads: Turns;
  readonly sent = new TrafficCount();
  readonly received = new TrafficCount();
  /** Every context that has used this peer. */
  readonly links = new Set<{ readonly context: Receiver; readonly rank: number; readonly flow: Flow }>();
  /** The numbers of this side's links, and a replica of the peer's, which `Open` and `Close` keep in step. */
  readonly linkNumbers = new NumberPool();
  readonly inboundNumbers = new NumberPool();
  /** Long messages under way, by id. `offers` are the peer's that no receive has matched. */
  readonly sends = new Map<number, LongSend>();
  readonly arriving = new Map<number, LongReceive>();
  readonly offers = new Map<number, { decline(): void }>();
  /** What to do when an `Echo` comes back, by id. */
  readonly echoes = new Map<number, () => void>();
  /** Starts just short of the wrap, so that wrapping is not a rare event. */
  private lastId = 2 ** 31 - 8;

  private constructor(
    readonly peer: Peer,
    readonly shared: Shared,
  ) {
    this.eagerLimit = Math.min(peer.transport.attributes.eagerLimit, peer.maxFragment) | 0;
    this.eagerLimitUnderPressure =
      Math.min(peer.transport.attributes.eagerLimitUnderPressure ?? Infinity, this.eagerLimit) | 0;
    this.streams = new Turns(peer);
    this.reads = new Turns(peer);
    this.flows = LANES.map(
      (name, lane) => new Flow(peer, lane, (name === 'program' ? shared.unexpectedLimit : INTERNAL_LIMIT) | 0),
    );
  }

  static of(peer: Peer, shared: Shared): Channel {
    return (peer.messaging ??= new Channel(peer, shared)) as Channel;
  }

  isAwaited(flow: Flow): boolean {
    for (const link of this.links) if (link.flow === flow && link.context.isWaitingFor(link.rank)) return true;
    return false;
  }

  newId(): number {
    do this.lastId = (this.lastId + 1) | 0;
    while (this.sends.has(this.lastId) || this.arriving.has(this.lastId));
    return this.lastId;
  }
}
