import { performance } from 'node:perf_hooks';
import type { Lifeline, LifelineAddress, LifelineListener, Lifelines } from '../../framework/lifeline';
import type { Channel } from './channel';
import type { Fabric } from './fabric';
import { isOverTcp } from './offer';
import { distance, WINDOW } from './packet';
import { isEverywhere, nameAt, severConnections } from './tcp-sockets';

/** What a peer sent before it ended may still be on its way: it is lost once nothing has come for this long. */
const DRAIN_MS = 50;
/** How long the provider has to give back a removed peer's open requests. */
const RECALL_MS = 500;

/** The first message says where and how to send. Any later one says that packets up to a position may have been dropped. */
type Message = { ticket: number[]; name: string } | { doubted: number };

/** What the liaisons of a module share. */
export interface Office {
  readonly fabric: Fabric;
  readonly lifelines: Lifelines;
  readonly lossTimeout: number;
  /** Those whose `check` is due whenever the completion queue is empty. */
  readonly watched: Set<Liaison>;
  remove(channel: Channel): void;
}

/** A channel's life apart from its data: the introduction, the loss of the peer, and the end. */
export class Liaison implements LifelineListener {
  private readonly lifeline: Lifeline;
  private peerName: Buffer | null = null;
  private state: 'open' | 'draining' | 'closed' = 'open';
  private reason = '';
  private doubted = 0;
  private deadline = 0;
  private positionSeen = 0;

  constructor(
    private readonly office: Office,
    private readonly channel: Channel,
    address: LifelineAddress,
  ) {
    this.lifeline = office.lifelines.connect(channel.peer, address, this);
    this.tell({ ticket: [...channel.ticket], name: office.fabric.name.toString('base64') });
  }

  onMessage(bytes: Buffer): void {
    const message = JSON.parse(bytes.toString()) as Message;
    const { fabric, lossTimeout } = this.office;
    if (this.state !== 'open') return;
    if ('doubted' in message) {
      this.doubted = message.doubted;
      return this.watch(lossTimeout);
    }
    const name = Buffer.from(message.name, 'base64');
    this.peerName = isOverTcp(fabric.offer) ? nameAt(name, this.lifeline.remoteHost) : name;
    const destination = fabric.insert(this.peerName);
    // Two sides that connect at once settle it by comparing their names, which fails if one has no address in it.
    const takesTurns = isOverTcp(fabric.offer) && (isEverywhere(name) || isEverywhere(fabric.name));
    if (takesTurns) this.channel.startInTurn(message.ticket, destination);
    else this.channel.start(message.ticket, destination);
  }

  onLost(reason: string): void {
    const { fabric } = this.office;
    if (this.lifeline.isCut && this.peerName && isOverTcp(fabric.offer)) severConnections(fabric.name, this.peerName);
    this.fail(reason);
    // The kernel's reason says more than the provider's.
    this.reason = reason;
  }

  fail(reason: string): void {
    if (this.state !== 'open') return;
    this.state = 'draining';
    this.reason = reason;
    this.channel.stop();
    this.watch(DRAIN_MS);
  }

  /** An injected packet that fails names neither itself nor its peer. Only the receiver can tell if one is missing. */
  doubt(): void {
    const { outbox } = this.channel;
    if (!outbox.isAcknowledged) this.tell({ doubted: outbox.position });
  }

  close(): void {
    this.state = 'closed';
    this.channel.stop();
    this.lifeline.close();
    this.office.remove(this.channel);
    this.watch(RECALL_MS);
  }

  /** Returns whether anything came of it. */
  check(now: number): boolean {
    const { channel, state } = this;
    const { position } = channel.inbox;
    const missing = distance(position, this.doubted);
    const isResolved =
      state === 'open' ? missing === 0 || missing > WINDOW : state === 'closed' && !channel.hasOpenRequests;
    if (isResolved) this.office.watched.delete(this);
    else if (position !== this.positionSeen) this.watch(state === 'open' ? this.office.lossTimeout : DRAIN_MS);
    else if (now >= this.deadline) {
      this.office.watched.delete(this);
      if (state === 'closed') channel.abandonRequests();
      else channel.peer.lose(state === 'open' ? 'libfabric dropped a packet from it' : this.reason);
      return true;
    }
    return false;
  }

  private watch(patienceMs: number): void {
    this.deadline = performance.now() + patienceMs;
    this.positionSeen = this.channel.inbox.position;
    this.office.watched.add(this);
  }

  private tell(message: Message): void {
    this.lifeline.send(Buffer.from(JSON.stringify(message)));
  }
}
