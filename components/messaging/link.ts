import type { ElementType, TypedArray } from '../../framework/contracts/memory';
import { ANY_SOURCE, ANY_TAG, type Status } from '../../framework/contracts/messaging';
import type { Group, MessageSink, Peer } from '../../framework/contracts/peers';
import type { ShortReceiver } from '../../framework/contracts/transport';
import { copyElements } from '../../framework/memory/elements';
import type { Request } from '../../framework/progress/request';
import type { Channel, Receiver } from './channel';
import { MESSAGE_OVERHEAD, type Flow } from './flow';
import type { Matchable, MatchQueue } from './match-queue';
import { Kind, SIZE_BYTES } from './protocol';
import { fill } from './receive';
import type { Kept } from './store';

/** Where a long message lies: an address for the transport's `DirectReader`, or an RMA descriptor, which may be empty. */
export type Source = number | Uint8Array;

/** What a link needs of its context. */
export interface Matcher extends Receiver {
  readonly name: string;
  readonly lane: number;
  readonly group: Group | null;
  readonly ownRank: number;
  readonly isFreed: boolean;
  readonly receives: MatchQueue<Request>;
  /** For a short message that no receive matches. */
  keepMessage(link: Link, tag: number, buffer: ArrayBufferLike, offset: number, length: number): void;
  onOffer(link: Link, tag: number, size: number, sendId: number, source: Source): void;
  decline(message: Unexpected): void;
}

/**
 * One context's way to one of its ranks. Names of contexts are long and collision-free, so a sender says each once,
 * and from then on uses a number.
 */
export class Link implements MessageSink {
  readonly peer: Peer;
  readonly flow: Flow;
  /** This side's number for it and the peer's, each -1 until it has been said. */
  number = -1;
  inboundNumber = -1;

  constructor(
    readonly context: Matcher,
    readonly rank: number,
    readonly channel: Channel,
  ) {
    this.peer = channel.peer;
    this.flow = channel.flows[context.lane];
    channel.links.add(this);
  }

  get eagerLimit(): number {
    const { eagerLimit, eagerLimitUnderPressure } = this.channel;
    const { credit, limit } = this.flow;
    return credit > limit >> 1 ? eagerLimit : eagerLimitUnderPressure;
  }

  /** Sends the fragment that a receive matches, and pays for it. False if the transport has no room. */
  tryStart(kind: number, tag: number, id: number, data: Uint8Array, offset: number, length: number): boolean {
    'no inline';
    if (this.number < 0) this.open();
    if (!this.peer.trySend(kind, this.number, tag, id, data, offset, length)) return false;
    this.flow.credit -= length + MESSAGE_OVERHEAD;
    if (this.context.isFreed) this.close();
    return true;
  }

  /** Takes the fragment that has come, if it is a message that fits a receive which is first in line. */
  take(receiver: ShortReceiver, tag: number, into: TypedArray, element: ElementType, capacity: number): Status | null {
    'no inline';
    const { inboundNumber } = this;
    if (inboundNumber < 0 || this.peer.lost !== null) return null;
    let bytes: number;
    try {
      bytes = receiver.read(inboundNumber, tag, into, element, capacity);
    } catch {
      // The array is gone, which the general way reports.
      return null;
    }
    if (bytes < 0) return null;
    this.flow.repay(bytes + MESSAGE_OVERHEAD);
    this.channel.received.add(bytes);
    return { source: this.rank, tag: receiver.lastB, bytes };
  }

  onMessage(tag: number, data: Uint8Array, offset: number, length: number): void {
    'no inline';
    if (tag < 0) throw new Error('its tag is negative');
    const { context, rank } = this;
    const { receives } = context;
    const { buffer } = data;
    const start = data.byteOffset + offset;
    let receive = receives.first;
    if (receive !== null) {
      const sourceMatches = receive.source === rank || receive.source === ANY_SOURCE;
      if (!sourceMatches || (receive.tag !== ANY_TAG && receive.tag !== tag)) receive = receives.find(rank, tag);
    }
    if (receive === null) return context.keepMessage(this, tag, buffer, start, length);
    receives.remove(receive);
    this.complete(receive, tag, buffer, start, length);
    this.flow.repay(length + MESSAGE_OVERHEAD);
  }

  /** Gives a matched receive a message that came whole. */
  complete(receive: Request, tag: number, buffer: ArrayBufferLike, offset: number, length: number): void {
    'no inline';
    const { element } = receive;
    let isCopied = false;
    this.channel.received.add(length);
    if (element !== null && length <= receive.capacity && ((offset | length) & ((1 << element.shift) - 1)) === 0) {
      try {
        copyElements.call(receive.into as TypedArray, new element.View(buffer, offset, length >> element.shift));
        isCopied = true;
      } catch {
        // The array is gone, which the general way reports.
      }
    }
    if (isCopied) receive.succeed({ source: this.rank, tag, bytes: length });
    else if (receive.into === null && length <= receive.capacity)
      receive.succeed({ data: new Uint8Array(buffer, offset, length).slice(), source: this.rank, tag });
    else fill(this.channel.shared.memory, receive, this.rank, tag, new Uint8Array(buffer, offset, length));
  }

  /** The context is freed. A send that is still waiting opens the link again, for itself alone. */
  close(): void {
    const { channel, number } = this;
    channel.links.delete(this);
    if (number < 0) return;
    this.number = -1;
    channel.linkNumbers.giveBack(number);
    this.peer.send(Kind.Close, number, 0, 0);
  }

  private open(): void {
    const { name, lane, ownRank } = this.context;
    this.number = this.channel.linkNumbers.take();
    this.peer.send(Kind.Open, ownRank, lane, this.flow.limit, Buffer.from(name));
  }
}

/** What its sender paid for an offer, whose fragment holds the size as well. */
export function costOfOffer(source: Source | string): number {
  return SIZE_BYTES + (typeof source === 'number' ? SIZE_BYTES : source.length) + MESSAGE_OVERHEAD;
}

/** A message that came before its receive: all of a short one, or the offer of a long one. */
export class Unexpected implements Matchable<Unexpected> {
  previous: Unexpected | null = null;
  next: Unexpected | null = null;
  ticket = -1;

  constructor(
    readonly link: Link,
    readonly tag: number,
    readonly size: number,
    /** Null for a short message. */
    readonly sendId: number | null,
    /** The message, or the offer's source, with a descriptor as Latin-1. */
    readonly data: Kept | number,
  ) {}

  get source(): number {
    return this.link.rank;
  }

  decline(): void {
    this.link.context.decline(this);
  }

  get cost(): number {
    return this.sendId === null ? this.size + MESSAGE_OVERHEAD : costOfOffer(this.data as string | number);
  }
}
