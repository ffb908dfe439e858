import type { Endpoint, RemoteAccess, TransportHost, TransportPeer } from '../../../framework/contracts/transport';
import { isShortage, messageOf, RankwireError } from '../../../framework/errors';
import type { Lifeline } from './lifeline';
import { Lifelines, type LifelineAddress } from './lifelines';
import type { LifelineParams } from './params';

const READY = new Uint8Array(0);

/**
 * The life of an endpoint whose device needs a connection. Each side sends an offer over the lifeline, takes the
 * other's, and says that it is ready: a device gives up on a receiver that is not, however alive its process.
 */
export abstract class ConnectedEndpoint<Offer = unknown> implements Endpoint {
  /** Both sides have taken the other's offer, and neither has failed or closed since. */
  protected isReady = false;
  protected isClosed = false;
  private failure: string | null = null;
  private cause: unknown;
  private hasTakenOffer = false;
  private lifeline!: Lifeline;

  constructor(
    protected readonly peer: TransportPeer,
    private readonly endpoints: ConnectedEndpoints,
  ) {}

  abstract send(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean;
  /** Makes this side's resources. The offer travels as JSON. */
  protected abstract makeOffer(): Offer;
  /** The offer is any JSON that the peer sent: check it before use. Throwing loses the peer. */
  protected abstract takeOffer(offer: Offer): void;
  /** Delivers all that has arrived. */
  protected abstract drain(): void;
  /** Tells the device to stop, without waiting for it. */
  protected abstract halt(): void;
  /** Frees the resources and fails the open requests, or returns false while the device still has their memory. */
  protected abstract release(): boolean;

  /** Call it from `addPeer`, once the subclass is constructed. */
  start(address: LifelineAddress): this {
    this.endpoints.all.add(this);
    this.lifeline = this.endpoints.lifelines.connect(this.peer, address, {
      onMessage: (message) => this.onMessage(message),
      onLost: (reason, cause) => this.fail(reason, cause),
    });
    try {
      this.lifeline.send(Buffer.from(JSON.stringify(this.makeOffer())));
    } catch (thrown) {
      this.fail(`setting up the connection failed: ${messageOf(thrown)}`, thrown);
    }
    return this;
  }

  /** The peer is lost at the end of this round of progress, after what it sent has been delivered. See `peer.lose`. */
  fail(reason: string, cause?: unknown): void {
    if (this.isClosed) return;
    this.isReady = false;
    if (this.failure === null) [this.failure, this.cause] = [reason, cause];
    this.endpoints.ending.add(this);
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.isReady = false;
    this.lifeline.close();
    this.halt();
    this.endpoints.ending.add(this);
  }

  /**
   * Takes a failed or closed connection one step towards its end, and says whether it got there.
   * @internal
   */
  windDown(): boolean {
    this.drain();
    if (this.isClosed) return this.release();
    this.peer.lose(this.failure!, this.cause);
    this.close();
    return false;
  }

  /** Fails a request, with the reason for which the connection ended. */
  protected abandon(request: RemoteAccess): void {
    if (isShortage(this.cause)) return request.complete(this.cause);
    const reason = this.failure ?? 'the connection was closed';
    request.complete(
      new RankwireError('PEER_LOST', `${this.peer.label} was lost on transport ${this.endpoints.transport}: ${reason}`),
    );
  }

  private onMessage(message: Buffer): void {
    if (this.failure !== null) return;
    if (!this.hasTakenOffer && message.length > 0) {
      this.takeOffer(JSON.parse(message.toString()));
      this.hasTakenOffer = true;
      this.lifeline.send(READY);
    } else if (this.hasTakenOffer && message.length === 0) this.isReady = true;
    else this.fail('its set-up messages came out of turn');
  }
}

/** The lifelines of a module whose endpoints are `ConnectedEndpoint`s, and those endpoints. */
export class ConnectedEndpoints {
  readonly lifelines: Lifelines;
  /** @internal */
  readonly all = new Set<ConnectedEndpoint>();
  /** @internal */
  readonly ending = new Set<ConnectedEndpoint>();

  /** `transport` is the component's name, for messages. */
  constructor(
    readonly transport: string,
    host: TransportHost,
    params: LifelineParams,
  ) {
    this.lifelines = new Lifelines(host, params);
  }

  /** True once every endpoint has been released. */
  get isEmpty(): boolean {
    return this.all.size === 0;
  }

  /** An endpoint has failed or closed, and `progress` has yet to release it. */
  get isWindingDown(): boolean {
    return this.ending.size > 0;
  }

  /** Call it last in the module's `progress`. */
  progress(): number {
    const events = this.lifelines.progress();
    return this.ending.size === 0 ? events : events + this.windDown();
  }

  failAll(reason: string, cause?: unknown): void {
    for (const endpoint of this.all) endpoint.fail(reason, cause);
  }

  /** Closes the lifelines and every endpoint. Those that cannot be released yet are left to `progress`. */
  close(): void {
    for (const endpoint of this.all) endpoint.close();
    this.lifelines.close();
    this.windDown();
  }

  /** Returns how many endpoints were released. */
  private windDown(): number {
    const ended = [...this.ending].filter((endpoint) => endpoint.windDown());
    for (const endpoint of ended) {
      this.ending.delete(endpoint);
      this.all.delete(endpoint);
    }
    return ended.length;
  }
}
