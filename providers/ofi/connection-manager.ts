import { performance } from 'node:perf_hooks';
import type { TransportPeer } from '../../framework/contracts/transport';
import type { Lifeline, LifelineAddress, LifelineListener, Lifelines } from '../base/lifeline';
import type { Fabric } from './fabric';
import type { Inbox } from './inbox';
import { decodeName, encodeName, readMessage, type Introduction, type Message } from './messages';
import { isOverTcp } from './offer';
import type { Outbox } from './outbox';
import { distance, WINDOW } from './packet';
import { StallWatch, type StallListener, type Watch, type WatchHost } from './stall-watch';
import { nameAt, severConnections } from './tcp-sockets';

/** What a peer sent before it ended may still be on its way: it is lost once nothing has come for this long. */
const DRAIN_MS = 50;
/** How long the provider has to give back a removed peer's open requests. */
const RECALL_MS = 500;

/** The data path that a manager starts and stops. */
export interface ManagedEndpoint {
  readonly number: number;
  readonly peer: TransportPeer;
  readonly ticket: Int32Array;
  readonly inbox: Inbox;
  readonly outbox: Outbox;
  readonly hasOpenRequests: boolean;
  refusals: number;
  start(ticket: ArrayLike<number>, destination: number | bigint): void;
  startInTurn(ticket: ArrayLike<number>, destination: number | bigint): void;
  stop(): void;
  abandonRequests(): void;
}

/** What the managers of a module share. */
export interface ManagerHost extends WatchHost {
  readonly fabric: Fabric;
  readonly lifelines: Lifelines;
  remove(endpoint: ManagedEndpoint): void;
}

/** An endpoint's life apart from its data: the introduction, the loss of the peer, and the end. */
export class ConnectionManager implements LifelineListener, StallListener, Watch {
  readonly stall: StallWatch;
  private readonly lifeline: Lifeline;
  private peerName: Buffer | null = null;
  private state: 'open' | 'draining' | 'closed' = 'open';
  private reason = '';
  private cause: unknown;
  private hasGivenUp = false;
  private doubted = 0;
  private deadline = 0;
  private positionSeen = 0;

  constructor(
    private readonly host: ManagerHost,
    private readonly endpoint: ManagedEndpoint,
    address: LifelineAddress,
  ) {
    const { name, offer } = host.fabric;
    this.stall = new StallWatch(host, endpoint, this);
    this.lifeline = host.lifelines.connect(endpoint.peer, address, this);
    this.tell({ ticket: [...endpoint.ticket], name: encodeName(name, offer) });
  }

  onMessage(bytes: Buffer): void {
    if (this.state !== 'open') return;
    const message = readMessage(bytes, this.peerName === null);
    if ('ticket' in message) this.onIntroduction(message);
    else if ('stall' in message) this.stall.onNote(message);
    else {
      this.doubted = message.doubted;
      this.watch(this.host.lossTimeout);
    }
  }

  onLost(reason: string, cause?: unknown): void {
    const { fabric } = this.host;
    if (this.lifeline.isCut && this.peerName && isOverTcp(fabric.offer)) severConnections(fabric.name, this.peerName);
    this.fail(reason, cause);
    // The kernel's reason says more than the provider's.
    if (!this.hasGivenUp) this.reason = reason;
  }

  giveUp(reason: string, cause: unknown): void {
    this.hasGivenUp = true;
    this.fail(reason, cause);
  }

  fail(reason: string, cause?: unknown): void {
    if (this.state !== 'open') return;
    this.state = 'draining';
    this.reason = reason;
    this.cause = cause;
    this.endpoint.stop();
    this.stall.stop();
    this.watch(DRAIN_MS);
  }

  tell(message: Message): void {
    this.lifeline.send(Buffer.from(JSON.stringify(message)));
  }

  /** An injected packet that fails names neither itself nor its peer. Only the receiver can tell if one is missing. */
  doubt(): void {
    const { outbox } = this.endpoint;
    if (!outbox.isAcknowledged) this.tell({ doubted: outbox.position });
  }

  close(): void {
    this.state = 'closed';
    this.endpoint.stop();
    this.stall.stop();
    this.lifeline.close();
    this.host.remove(this.endpoint);
    this.watch(RECALL_MS);
  }

  check(now: number): boolean {
    const { endpoint, state } = this;
    const { position } = endpoint.inbox;
    const missing = distance(position, this.doubted);
    const isResolved =
      state === 'open' ? missing === 0 || missing > WINDOW : state === 'closed' && !endpoint.hasOpenRequests;
    if (isResolved) this.host.watched.delete(this);
    else if (position !== this.positionSeen) this.watch(state === 'open' ? this.host.lossTimeout : DRAIN_MS);
    else if (now >= this.deadline) {
      this.host.watched.delete(this);
      if (state === 'closed') endpoint.abandonRequests();
      else endpoint.peer.lose(state === 'open' ? 'libfabric dropped a packet from it' : this.reason, this.cause);
      return true;
    }
    return false;
  }

  private onIntroduction({ ticket, name: encoded }: Introduction): void {
    const { fabric } = this.host;
    const name = decodeName(encoded, fabric.name, fabric.offer);
    this.peerName = isOverTcp(fabric.offer) ? nameAt(name, this.lifeline.remoteHost) : name;
    const destination = fabric.insert(this.peerName);
    // When two sides connect at once, libfabric 1.17 can lose the packets of both, and reports nothing.
    if (isOverTcp(fabric.offer)) this.endpoint.startInTurn(ticket, destination);
    else this.endpoint.start(ticket, destination);
  }

  private watch(timeoutMs: number): void {
    this.deadline = performance.now() + timeoutMs;
    this.positionSeen = this.endpoint.inbox.position;
    this.host.watched.add(this);
  }
}
