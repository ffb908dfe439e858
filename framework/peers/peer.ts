import type { FragmentHandler, MessageSink, Namespace, OpenTransport, Outgoing, Peer } from '../contracts/peers';
import { HEADER_WORDS, SHORT_MESSAGE, type Endpoint, type TransportPeer } from '../contracts/transport';
import type { Counter } from '../counters';
import { asRankwireError, isShortage, messageOf, peerClosedError, RankwireError } from '../errors';
import { NO_BYTES } from '../memory/bytes';
import { Queue } from '../queue';
import { loosen } from '../shapes';

/** Answers `TransportPeer.destinationOf`. The header has not been checked. */
export type DestinationFinder = (peer: Peer, header: Int32Array, length: number) => Uint8Array | null;

/** What a peer needs of the table that holds it. */
export interface PeerOwner {
  readonly handlers: readonly FragmentHandler[];
  readonly findDestination: DestinationFinder;
  onBacklog(peer: ManagedPeer): void;
  onLoss(peer: ManagedPeer): void;
  onEventLoopDelivery(): void;
}

export interface PeerIdentity {
  readonly label: string;
  readonly greeting: string;
  readonly address: unknown;
  readonly maxFragment: number;
  readonly namespace: Namespace;
}

interface QueuedFragment {
  readonly words: readonly [kind: number, a: number, b: number, c: number];
  readonly data: Uint8Array;
}

export class ManagedPeer implements Peer, TransportPeer {
  readonly label: string;
  readonly greeting: string;
  readonly address: unknown;
  readonly namespace: Namespace;
  readonly maxFragment: number;
  readonly needsEventLoop: boolean;
  readonly sentFragments: Counter;
  endpoint!: Endpoint;
  lost: RankwireError | null = null;
  hasClosed = false;
  messaging: unknown = null;
  readonly inbound: MessageSink[] = [];
  isClear = true;
  underWay = 0;
  afterLoss: ((error: RankwireError) => void) | null = null;
  private readonly header = new Int32Array(HEADER_WORDS);
  private readonly queued = new Queue<QueuedFragment>();
  private readonly outgoing = new Set<Outgoing>();

  constructor(
    identity: PeerIdentity,
    readonly transport: OpenTransport,
    private readonly owner: PeerOwner,
  ) {
    ({ label: this.label, greeting: this.greeting, address: this.address, namespace: this.namespace } = identity);
    this.maxFragment = Math.min(identity.maxFragment, transport.attributes.maxFragment);
    this.needsEventLoop = transport.attributes.capabilities.includes('eventLoop');
    this.sentFragments = transport.counters.counter('fragments_sent');
    loosen(this);
  }

  trySend(kind: number, a: number, b: number, c: number, data: Uint8Array, offset: number, length: number): boolean {
    return this.isClear && this.transmit(kind, a, b, c, data, offset, length);
  }

  send(kind: number, a: number, b: number, c: number, data: Uint8Array = NO_BYTES): void {
    if (this.trySend(kind, a, b, c, data, 0, data.length) || this.lost) return;
    this.queued.push({ words: [kind, a, b, c], data: new Uint8Array(data) });
    this.isClear = false;
    this.owner.onBacklog(this);
  }

  schedule(work: Outgoing): void {
    this.outgoing.add(work);
    this.owner.onBacklog(this);
  }

  get hasBacklog(): boolean {
    return this.lost === null && (this.queued.length > 0 || this.outgoing.size > 0);
  }

  /** False while something that was sent would be lost if this process ended now. */
  get isFlushed(): boolean {
    return this.lost !== null || (!this.hasBacklog && (this.endpoint.isFlushed?.() ?? true));
  }

  /** Returns how much moved. */
  pump(): number {
    'no inline';
    const sentBefore = this.sentFragments.value;
    let finished = 0;
    while (this.queued.length > 0) {
      const { words, data } = this.queued.peek()!;
      if (!this.transmit(...words, data, 0, data.length)) break;
      this.queued.shift();
    }
    this.isClear = this.queued.length === 0 && this.lost === null;
    // Work goes to the back after its turn, so that one long message does not starve the rest.
    for (const work of [...this.outgoing]) {
      if (this.lost) break;
      const sentEarlier = this.sentFragments.value;
      this.outgoing.delete(work);
      if (work.pump()) finished++;
      else this.outgoing.add(work);
      if (this.sentFragments.value !== sentEarlier && this.outgoing.has(work)) break;
    }
    return this.sentFragments.value - sentBefore + finished;
  }

  deliver(header: Int32Array, data: Uint8Array, offset: number, length: number): void {
    if (this.lost !== null) return;
    try {
      const kind = header[0];
      // A short message has a call of its own, which V8 can make directly.
      if (kind === SHORT_MESSAGE) this.inbound[header[1]].onMessage(header[2], data, offset, length);
      else this.owner.handlers[kind](this, header, data, offset, length);
    } catch (thrown) {
      this.lose(`it sent a malformed fragment of kind ${header[0]} (${messageOf(thrown)})`);
    }
    if (this.needsEventLoop) this.owner.onEventLoopDelivery();
  }

  destinationOf(header: Int32Array, length: number): Uint8Array | null {
    return this.lost === null ? this.owner.findDestination(this, header, length) : null;
  }

  lose(reason: string, cause?: unknown): void {
    const { label, transport } = this;
    if (isShortage(cause)) {
      const message = `this process lacks the resources to reach ${label} on transport ${transport.name}: ${cause.message}`;
      this.end(new RankwireError('RESOURCE_EXHAUSTED', message, { cause }));
    } else {
      this.end(new RankwireError('PEER_LOST', `${label} was lost on transport ${transport.name}: ${reason}`));
    }
  }

  /** Operations fail with `error` at the end of this round of progress, when no transport is in mid-call. */
  end(error: RankwireError): void {
    if (this.lost) return;
    const isClean = this.hasClosed && error.code === 'PEER_LOST';
    this.lost = isClean ? peerClosedError(`${this.label} closed the connection`) : error;
    this.isClear = false;
    this.queued.clear();
    this.outgoing.clear();
    this.owner.onLoss(this);
  }

  checkBlockable(): void {
    if (!this.needsEventLoop) return;
    throw new RankwireError(
      'WOULD_DEADLOCK',
      `transport ${this.transport.name} needs the event loop to reach ${this.label}, and a Sync call blocks it; use the promise form`,
    );
  }

  private transmit(kind: number, a: number, b: number, c: number, data: Uint8Array, offset: number, length: number) {
    'no inline';
    if (this.lost !== null) return false;
    const { header } = this;
    header[0] = kind;
    header[1] = a;
    header[2] = b;
    header[3] = c;
    try {
      if (!this.endpoint.send(header, data, offset, length)) return false;
    } catch (thrown) {
      this.end(
        asRankwireError(thrown, 'PEER_LOST', `transport ${this.transport.name} failed to send to ${this.label}`),
      );
      return false;
    }
    this.sentFragments.value++;
    return true;
  }
}
