import type { Payload } from '../../framework/contracts/memory';
import { ANY_SOURCE, type Message, type MessageContext, type Status } from '../../framework/contracts/messaging';
import { RankwireError } from '../../framework/errors';
import { copyOf } from '../../framework/memory/bytes';
import type { Group } from '../../framework/peers/group';
import type { Peer } from '../../framework/peers/peer';
import type { Operation } from '../../framework/progress/operation';
import { Channel, type Shared } from './channel';
import { MESSAGE_OVERHEAD } from './flow';
import { InstantReceive } from './instant-receive';
import { Link } from './link';
import { MatchQueue } from './match-queue';
import { Kind } from './protocol';
import { PROBE, Receive } from './receive';
import { Send } from './send';
import { costOfOffer, Unexpected } from './unexpected';

/** A larger buffer is likely to be for a message that is offered first. */
const LARGEST_INSTANT_RECEIVE = 16 * 1024;

/** Matches one group's messages, on one lane, with its receives. */
export class Context implements MessageContext {
  /** Null while only other members have used the context. */
  group: Group | null = null;
  private readonly links: (Link | undefined)[] = [];
  private readonly receives = new MatchQueue<Receive>('items');
  private readonly probes = new MatchQueue<Receive>('items');
  private readonly unexpected = new MatchQueue<Unexpected>('searches');
  /** To know that some peer remains, it is enough to watch one at a time. */
  private watched: Link | null = null;
  private nextToWatch = 1;
  private readonly instant = new InstantReceive();
  private spare: Receive | null = null;

  constructor(
    readonly name: string,
    readonly lane: number,
    readonly shared: Shared,
  ) {}

  get ownRank(): number {
    return this.group!.rank;
  }

  sendNow(to: number, tag: number, bytes: Uint8Array, offset: number, length: number): boolean {
    const link = this.linkTo(to);
    if (length > link.channel.eagerLimit || !link.flow.isClear) return false;
    if (!link.tryStart(Kind.Eager, tag, 0, bytes, offset, length)) return false;
    this.shared.counters.eager.value++;
    return true;
  }

  send(to: number, tag: number, payload: Payload): Operation {
    let link: Link;
    try {
      link = this.linkTo(to);
    } catch (error) {
      payload.finish();
      throw error;
    }
    return new Send(link, tag, payload).post();
  }

  receiveNow(from: number, tag: number, bytes: Uint8Array, spins: boolean): Status | null {
    const { instant } = this;
    if (bytes.length > LARGEST_INSTANT_RECEIVE || instant.inUse || this.unexpected.find(from, tag)) return null;
    instant.open(from, tag, bytes);
    try {
      if (spins) this.shared.progress.spinBriefly(instant);
      else this.shared.progress.catchUp(instant);
    } finally {
      instant.close();
    }
    return instant.bytes < 0 ? null : instant;
  }

  receive(from: number, tag: number, payload: Payload): Operation<Status> {
    return this.post(from, tag, null, payload, payload.size) as Operation<Status>;
  }

  receiveBytes(from: number, tag: number, bytes: Uint8Array): Operation<Status> {
    return this.post(from, tag, bytes, null, bytes.length) as Operation<Status>;
  }

  recycle(receive: Operation<Status>): void {
    if ((receive as Receive).retire()) this.spare = receive as Receive;
  }

  receiveMessage(from: number, tag: number, maxBytes: number): Operation<Message> {
    return this.post(from, tag, null, null, maxBytes) as Operation<Message>;
  }

  probe(from: number, tag: number): Operation<Status> {
    const probe = new Receive(this, from, tag, null, null, PROBE);
    const message = this.unexpected.find(from, tag);
    if (message) probe.succeed(statusOf(message));
    else this.wait(probe, this.probes);
    return probe as Operation<Status>;
  }

  peek(from: number, tag: number): Status | null {
    const message = this.unexpected.find(from, tag);
    if (message) return statusOf(message);
    const hopeless = this.whyNothingCanCome(from);
    if (hopeless) throw hopeless;
    return null;
  }

  linkTo(rank: number): Link {
    return this.links[rank] ?? this.linkVia(rank, this.group!.peerAt(rank));
  }

  linkVia(rank: number, peer: Peer): Link {
    const { group } = this;
    if (group !== null && !isMember(group, rank, peer)) throw new Error(`it is not rank ${rank}`);
    const link = (this.links[rank] ??= new Link(this, rank, Channel.of(peer, this.shared)));
    if (link.peer !== peer) throw new Error(`another peer is rank ${rank}`);
    return link;
  }

  onMessage(link: Link, tag: number, data: Uint8Array, offset: number, length: number): void {
    const receive = this.receives.find(link.rank, tag);
    if (receive !== null) {
      this.receives.remove(receive);
      receive.fill(link.rank, tag, data, offset, length);
    } else if (!this.instant.take(link.rank, tag, data, offset, length))
      return this.keep(new Unexpected(link, tag, length, null, copyOf(data, offset, length)));
    link.flow.repay(length + MESSAGE_OVERHEAD);
  }

  onOffer(link: Link, tag: number, size: number, sendId: number, descriptor: Uint8Array): void {
    const receive = this.receives.find(link.rank, tag);
    if (receive === null) return this.keep(new Unexpected(link, tag, size, sendId, descriptor));
    this.receives.remove(receive);
    link.flow.repay(costOfOffer(descriptor));
    receive.fetch(link, tag, size, sendId, descriptor);
  }

  isWaitingFor(rank: number): boolean {
    return this.receives.hasFor(rank) || this.probes.hasFor(rank);
  }

  /** Takes back a receive that has not been matched. */
  withdraw(receive: Receive): void {
    (receive.isProbe ? this.probes : this.receives).remove(receive);
  }

  decline(message: Unexpected): void {
    this.forget(message);
    if (message.sendId !== null) message.link.peer.send(Kind.Declined, message.sendId, 0, 0);
  }

  /** Fails the receives that can no longer be matched. Messages that have arrived stay receivable. */
  reconsider(): void {
    for (const receive of [...this.receives.toArray(), ...this.probes.toArray()]) {
      const hopeless = this.whyNothingCanCome(receive.source);
      if (hopeless) receive.cancel(hopeless);
    }
  }

  /** This side is closing, and will post no more receives. */
  shutDown(): void {
    this.reconsider();
    for (const message of this.unexpected.toArray()) this.decline(message);
  }

  private post(from: number, tag: number, bytes: Uint8Array | null, payload: Payload | null, capacity: number) {
    const receive =
      this.spare?.renew(from, tag, bytes, payload, capacity) ?? new Receive(this, from, tag, bytes, payload, capacity);
    this.spare = null;
    const message = this.unexpected.find(from, tag);
    if (message === null) this.wait(receive, this.receives);
    else this.hand(message, receive);
    return receive;
  }

  private hand(message: Unexpected, receive: Receive): void {
    const { link, tag, size, sendId, data } = message;
    this.forget(message);
    if (sendId === null) receive.fill(link.rank, tag, data, 0, size);
    else receive.fetch(link, tag, size, sendId, data);
  }

  private wait(receive: Receive, queue: MatchQueue<Receive>): void {
    const { source } = receive;
    const peer = (source === ANY_SOURCE ? this.watched : this.links[source])?.peer;
    if (peer === undefined || peer.lost !== null || peer.scope.closed) {
      const hopeless = this.whyNothingCanCome(source);
      if (hopeless !== null) return receive.conclude(hopeless);
    }
    queue.add(receive);
    if (this.shared.stalls.any) this.shared.stalls.check();
  }

  private keep(message: Unexpected): void {
    const { link, sendId, tag } = message;
    this.instant.isWaiting = false;
    this.unexpected.add(message);
    if (sendId !== null) link.channel.offers.set(sendId, message);
    link.flow.hold(message.cost);
    this.shared.counters.unexpected.value++;
    this.shared.counters.unexpectedBytes.value += message.cost;
    if (link.peer.scope.closed) return this.decline(message);
    for (let probe; (probe = this.probes.find(link.rank, tag)); probe.succeed(statusOf(message)))
      this.probes.remove(probe);
    if (link.flow.isFull) this.shared.stalls.add(link);
  }

  private forget(message: Unexpected): void {
    this.unexpected.remove(message);
    if (message.sendId !== null) message.link.channel.offers.delete(message.sendId);
    message.link.flow.release(message.cost);
    this.shared.counters.unexpectedBytes.value -= message.cost;
  }

  private whyNothingCanCome(source: number): RankwireError | null {
    const group = this.group!;
    if (group.scope.closed)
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
        return new RankwireError('PEER_LOST', `no peer remains to receive from: ${this.watched?.peer.lost?.message}`);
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
