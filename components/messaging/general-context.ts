import type { ElementType, Payload, TypedArray } from '../../framework/contracts/memory';
import {
  ANY_SOURCE,
  type BorrowedMessage,
  type DeferredReceives,
  type Message,
  type Status,
} from '../../framework/contracts/messaging';
import type { Group, Peer } from '../../framework/contracts/peers';
import type { Operation, Wait } from '../../framework/contracts/progress';
import { freedError, peerClosedError, RankwireError } from '../../framework/errors';
import { Request, type Lender, type RequestOwner } from '../../framework/progress/request';
import { Loans } from './borrow';
import { Channel, type Shared } from './channel';
import { afterOwnSends } from './echo';
import { costOfOffer, Link, Unexpected, type Matcher, type Source } from './link';
import { MatchQueue } from './match-queue';
import { Kind } from './protocol';
import { conclude, describeReceive, PROBE } from './receive';
import { Rendezvous } from './rendezvous';
import { Send } from './send';
import { latin1Of, type Kept } from './store';

/** Matches one group's messages, on one lane, with its receives. `Context` adds the short way. */
export class GeneralContext implements Matcher, RequestOwner {
  /** Null while only other members have used the context. */
  group: Group | null = null;
  isFreed = false;
  readonly receives = new MatchQueue<Request>('items');
  protected readonly links: (Link | undefined)[] = [];
  private readonly probes = new MatchQueue<Request>('items');
  protected readonly unexpected = new MatchQueue<Unexpected>('searches');
  protected deferred: DeferredReceives | null = null;
  private loans: Loans | null = null;
  /** To know that some peer remains, it is enough to watch one at a time. */
  private watched: Link | null = null;
  private nextToWatch = 1;

  constructor(
    readonly name: string,
    readonly lane: number,
    readonly shared: Shared,
  ) {}

  join(group: Group): void {
    this.group ??= group;
  }

  get ownRank(): number {
    return this.group!.rank;
  }

  endDeferral(receives: DeferredReceives): void {
    if (this.deferred !== receives) return;
    this.deferred = null;
    receives.post();
  }

  send(to: number, tag: number, payload: Payload): Operation {
    'no inline';
    let link: Link;
    try {
      link = this.linkTo(to);
    } catch (error) {
      payload.finish();
      throw error;
    }
    return new Send(link, tag, payload).post();
  }

  receive(
    from: number,
    tag: number,
    into: TypedArray | Payload | Lender | null,
    element: ElementType | null,
    capacity: number,
  ) {
    'no inline';
    if (this.deferred !== null) this.endDeferral(this.deferred);
    const receive = new Request<Status>(this, from, tag, into, element, capacity);
    const message = this.unexpected.first === null ? null : this.unexpected.find(from, tag);
    if (message === null) this.wait(receive, this.receives);
    else this.hand(message, receive);
    return receive;
  }

  receiveMessage(from: number, tag: number, maxBytes: number): Request<Message<ArrayBuffer>> {
    return this.receive(from, tag, null, null, maxBytes) as Request as Request<Message<ArrayBuffer>>;
  }

  borrowMessage(from: number, tag: number, maxBytes: number, blocking: boolean): Operation<BorrowedMessage> {
    return (this.loans ??= new Loans(this, this.shared)).borrow(from, tag, maxBytes, blocking);
  }

  probe(from: number, tag: number): Request<Status> {
    const probe = new Request<Status>(this, from, tag, null, null, PROBE);
    const message = this.unexpected.find(from, tag);
    if (message) probe.succeed(statusOf(message));
    else this.wait(probe, this.probes);
    return probe;
  }

  peek(from: number, tag: number): Status | null {
    const message = this.unexpected.find(from, tag);
    if (message) return statusOf(message);
    const hopeless = this.whyNothingCanCome(from);
    if (hopeless) throw hopeless;
    return null;
  }

  /** Takes back a receive, unless it has been matched. */
  cancel(reason: RankwireError, receive: Request): void {
    if (receive.ticket < 0) return;
    (receive.capacity === PROBE ? this.probes : this.receives).remove(receive);
    conclude(receive, reason);
  }

  describe(receive: Request): string {
    return describeReceive(receive);
  }

  waits({ source, tag, capacity }: Request): Wait[] {
    return [{ call: capacity === PROBE ? 'probe' : 'recv', group: this.group!, peer: source, tag }];
  }

  linkTo(rank: number): Link {
    const link = this.links[rank];
    if (link !== undefined) return link;
    if (this.isFreed) throw freedError();
    return this.linkVia(rank, this.group!.peerAt(rank));
  }

  linkVia(rank: number, peer: Peer): Link {
    const { group } = this;
    if (group !== null && !isMember(group, rank, peer)) throw new Error(`it is not rank ${rank}`);
    const link = this.links[rank] ?? new Link(this, rank, Channel.of(peer, this.shared));
    if (link.peer !== peer) throw new Error(`another peer is rank ${rank}`);
    if (this.isFreed) link.close();
    else this.links[rank] = link;
    return link;
  }

  keepMessage(link: Link, tag: number, buffer: ArrayBufferLike, offset: number, length: number): void {
    if (this.deferred !== null) {
      this.endDeferral(this.deferred);
      return link.onMessage(tag, new Uint8Array(buffer, offset, length), 0, length);
    }
    const data = this.shared.store.keep(buffer, offset, length);
    this.keep(new Unexpected(link, tag, length, null, data));
  }

  onOffer(link: Link, tag: number, size: number, sendId: number, source: Source): void {
    'no inline';
    if (this.deferred !== null) this.endDeferral(this.deferred);
    const receive = this.receives.find(link.rank, tag);
    if (receive === null)
      return this.keep(new Unexpected(link, tag, size, sendId, typeof source === 'number' ? source : latin1Of(source)));
    this.receives.remove(receive);
    link.flow.repay(costOfOffer(source));
    new Rendezvous(receive, link, sendId).start(tag, size, source);
  }

  isWaitingFor(rank: number): boolean {
    return this.receives.hasFor(rank) || this.probes.hasFor(rank);
  }

  decline(message: Unexpected): void {
    this.forget(message);
    if (message.sendId === null) this.shared.store.release(message.data as Kept);
    else message.link.peer.send(Kind.Declined, message.sendId, Number(this.isFreed), 0);
  }

  reconsider(): void {
    for (const receive of [...this.receives.toArray(), ...this.probes.toArray()]) {
      const hopeless = this.whyNothingCanCome(receive.source);
      if (hopeless) this.giveUp(receive, hopeless);
    }
    this.loans?.reconsider();
  }

  shutDown(): void {
    for (const message of this.unexpected.toArray()) this.decline(message);
    this.reconsider();
  }

  /** With no links, every call leaves the short way, and so meets `isFreed` at no cost to any other. */
  free(): void {
    this.isFreed = true;
    this.watched = null;
    for (const link of this.links.splice(0)) link?.close();
    this.shutDown();
  }

  private hand(message: Unexpected, receive: Request): void {
    'no inline';
    const { link, tag, size, sendId, data } = message;
    this.forget(message);
    if (sendId === null) return link.complete(receive, tag, this.shared.store.release(data as Kept), 0, size);
    const source = typeof data === 'number' ? data : Buffer.from(data as string, 'latin1');
    new Rendezvous(receive, link, sendId).start(tag, size, source);
  }

  private wait(receive: Request, queue: MatchQueue<Request>): void {
    const { source } = receive;
    const peer = (source === ANY_SOURCE ? this.watched : this.links[source])?.peer;
    if (peer === undefined || peer.lost !== null || peer.namespace.closed) {
      const hopeless = this.whyNothingCanCome(source);
      if (hopeless !== null) {
        queue.add(receive);
        return this.giveUp(receive, hopeless);
      }
    }
    queue.add(receive);
    if (this.shared.stalls.any) this.shared.stalls.check();
  }

  /** When all others are lost, a wildcard may still be matched by what this rank has sent to itself. */
  private giveUp(receive: Request, reason: RankwireError): void {
    const own = receive.source === ANY_SOURCE && reason.code === 'PEER_LOST' ? this.links[this.ownRank] : undefined;
    if (own?.peer.lost === null) afterOwnSends(own, () => receive.cancel(reason));
    else receive.cancel(reason);
  }

  private keep(message: Unexpected): void {
    'no inline';
    const { link, sendId } = message;
    this.unexpected.add(message);
    if (sendId !== null) link.channel.offers.set(sendId, message);
    link.flow.hold(message.cost);
    this.shared.counters.unexpected.value++;
    this.shared.counters.unexpectedBytes.value += message.cost;
    if (link.peer.namespace.closed || this.isFreed) return this.decline(message);
    if (this.probes.first !== null) this.answerProbes(message);
    if (link.flow.isFull) this.shared.stalls.add(link.flow, link.channel);
  }

  private answerProbes(message: Unexpected): void {
    for (let probe; (probe = this.probes.find(message.source, message.tag));) {
      this.probes.remove(probe);
      probe.succeed(statusOf(message));
    }
  }

  private forget(message: Unexpected): void {
    this.unexpected.remove(message);
    if (message.sendId !== null) message.link.channel.offers.delete(message.sendId);
    message.link.flow.release(message.cost);
    this.shared.counters.unexpectedBytes.value -= message.cost;
  }

  private whyNothingCanCome(source: number): RankwireError | null {
    const group = this.group!;
    if (this.isFreed) return freedError();
    if (group.namespace.closed)
      return new RankwireError('CLOSED', 'the communicator was closed while a receive was waiting');
    try {
      return source === ANY_SOURCE ? this.watchAnyPeer(group) : this.linkTo(source).peer.lost;
    } catch (error) {
      return error as RankwireError;
    }
  }

  private watchAnyPeer({ rank, size }: Group): RankwireError | null {
    // Alone in a group, a rank can still send to itself.
    if (size === 1) return this.linkTo(0).peer.lost;
    while (this.watched === null || this.watched.peer.lost !== null) {
      if (this.nextToWatch === size) {
        const last = this.watched?.peer.lost;
        const message = `no peer remains to receive from: ${last?.message}`;
        return last?.peerClosed ? peerClosedError(message) : new RankwireError('PEER_LOST', message);
      }
      this.watched = this.linkTo((rank + this.nextToWatch) % size);
      this.nextToWatch++;
    }
    return null;
  }
}

function isMember(group: Group, rank: number, peer: Peer): boolean {
  return rank < group.size && group.peerAt(rank) === peer;
}

function statusOf({ source, tag, size }: Unexpected): Status {
  return { source, tag, bytes: size };
}
