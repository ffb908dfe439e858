import { defineService, type Token } from '../contracts/component';
import { FragmentKinds, type FragmentHandler, type Namespace, type OpenTransport, type Peer } from '../contracts/peers';
import type { HandedStream } from '../contracts/sockets';
import type { Endpoint } from '../contracts/transport';
import type { Counter } from '../counters';
import { asRankwireError, isShortage, RankwireError } from '../errors';
import type { Backlog } from '../progress/engine';
import { PROGRESS, type Progress } from '../progress/progress';
import { ManagedPeer, type DestinationFinder, type PeerIdentity, type PeerOwner } from './peer';

const NO_ENDPOINT: Endpoint = { send: () => false, close() {} };

function refuseFragment(): never {
  throw new Error('no such kind is expected');
}

/** Owns a runtime's peers: routes their fragments, pumps their backlogs and announces their loss. */
export class PeerTable implements PeerOwner, Backlog {
  readonly handlers = new Array<FragmentHandler>(FragmentKinds.end).fill(refuseFragment);
  findDestination: DestinationFinder = () => null;
  private readonly byNamespace = new WeakMap<Namespace, Map<number, ManagedPeer>>();
  private readonly live = new Set<ManagedPeer>();
  private readonly backlogged = new Set<ManagedPeer>();
  private readonly newlyLost: ManagedPeer[] = [];
  private readonly lossListeners: ((peer: Peer) => void)[] = [];
  private readonly closingListeners: ((peer: Peer) => void)[] = [];

  constructor(
    private readonly driver: Progress,
    private readonly connected: Counter,
  ) {
    driver.backlog = this;
  }

  handle(kind: number, handler: FragmentHandler): void {
    this.handlers[kind] = handler;
  }

  /** `listener` runs once for each peer, after its endpoint has closed. `peer.lost` says why. */
  onLost(listener: (peer: Peer) => void): void {
    this.lossListeners.push(listener);
  }

  /** `listener` runs when this side starts to close a peer's namespace, before what was sent has drained. */
  onClosing(listener: (peer: Peer) => void): void {
    this.closingListeners.push(listener);
  }

  announceClosing(peer: Peer): void {
    for (const listener of this.closingListeners) listener(peer);
  }

  /** By rank. A peer that is lost stays here, so that its rank is never connected to again. */
  of(namespace: Namespace): Map<number, ManagedPeer> {
    if (!this.byNamespace.has(namespace)) this.byNamespace.set(namespace, new Map());
    return this.byNamespace.get(namespace)!;
  }

  /** Throws only for a shortage, after which nothing has passed between the two and the next call can start afresh. */
  connect(rank: number, identity: PeerIdentity, transport: OpenTransport, socket?: HandedStream): ManagedPeer {
    const peer = new ManagedPeer(identity, transport, this);
    this.live.add(peer);
    this.connected.value++;
    transport.startPolling();
    try {
      peer.endpoint = socket ? transport.module.addPeerOn!(peer, socket) : transport.module.addPeer(peer);
    } catch (thrown) {
      peer.endpoint = NO_ENDPOINT;
      peer.end(asRankwireError(thrown, 'PEER_LOST', `transport ${transport.name} cannot connect to ${peer.label}`));
    }
    this.driver.attend();
    if (isShortage(peer.lost)) {
      const message = `transport ${transport.name} cannot connect to ${peer.label} for now: ${peer.lost.message}`;
      throw new RankwireError('RESOURCE_EXHAUSTED', message, { cause: peer.lost });
    }
    this.of(identity.namespace).set(rank, peer);
    return peer;
  }

  onBacklog(peer: ManagedPeer): void {
    this.backlogged.add(peer);
    this.driver.hasBacklog = true;
    // A transfer on the event loop completes outside any round of progress.
    if (peer.needsEventLoop) this.driver.attend();
  }

  onLoss(peer: ManagedPeer): void {
    this.newlyLost.push(peer);
    this.driver.hasBacklog = true;
    this.driver.attend();
  }

  onEventLoopDelivery(): void {
    this.driver.attend();
  }

  hasUnflushed(): boolean {
    for (const peer of this.live) if (!peer.isFlushed) return true;
    return false;
  }

  progress(): number {
    let events = 0;
    for (const peer of this.backlogged) {
      events += peer.pump();
      if (!peer.hasBacklog) this.backlogged.delete(peer);
    }
    while (this.newlyLost.length > 0) {
      const peer = this.newlyLost.shift()!;
      events++;
      this.live.delete(peer);
      this.connected.value--;
      peer.endpoint.close();
      for (const listener of this.lossListeners) listener(peer);
      peer.afterLoss?.(peer.lost!);
    }
    this.driver.hasBacklog = this.backlogged.size > 0;
    return events;
  }
}

export const PEERS: Token<PeerTable> = 'peers';

export const peersService = defineService({
  token: PEERS,
  needs: { progress: PROGRESS },
  create: ({ progress, counters }) => new PeerTable(progress, counters.counter('connected')),
});
