import type { Endpoint, RemoteAccess, TransportPeer } from '../contracts/transport';
import { messageOf, RankwireError } from '../errors';
import type { Lifeline } from './lifeline';
import type { LifelineAddress, Lifelines } from './lifelines';

const READY = new Uint8Array(0);
/** A runtime that is never idle never looks at its descriptors, yet must hear of new and lost peers. */
const ROUNDS_PER_DISPATCH = 1024;

/**
 * The life of an endpoint whose device needs a connection. Each side sends an offer over the lifeline, takes the
 * other's, and says that it is ready: a device gives up on a receiver that is not, however alive its process.
 */
export abstract class Connection<Offer = unknown> implements Endpoint {
  /** Both sides have taken the other's offer, and neither has failed or closed since. */
  protected isReady = false;
  protected isClosed = false;
  private failure: string | null = null;
  private lifeline!: Lifeline;

  constructor(
    protected readonly peer: TransportPeer,
    private readonly transport: string,
    private readonly connections: Connections,
  ) {}

  abstract send(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean;
  /** Makes this side's resources. The offer travels as JSON. */
  protected abstract makeOffer(): Offer;
  protected abstract takeOffer(offer: Offer): void;
  /** Delivers all that has arrived. */
  protected abstract drain(): void;
  /** Tells the device to stop, without waiting for it. */
  protected abstract halt(): void;
  /** Frees the resources and fails the open requests, or returns false while the device still has their memory. */
  protected abstract release(): boolean;

  start(address: LifelineAddress): this {
    this.connections.all.add(this);
    this.lifeline = this.connections.lifelines.connect(this.peer, address, {
      onMessage: (message) => this.onMessage(message),
      onLost: (reason) => this.fail(reason),
    });
    try {
      this.lifeline.send(Buffer.from(JSON.stringify(this.makeOffer())));
    } catch (thrown) {
      this.fail(`setting up the connection failed: ${messageOf(thrown)}`);
    }
    return this;
  }

  /** The peer is lost at the end of this round of progress, after what it sent has been delivered. */
  fail(reason: string): void {
    if (this.isClosed) return;
    this.isReady = false;
    this.failure ??= reason;
    this.connections.ending.add(this);
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.isReady = false;
    this.lifeline.close();
    this.halt();
    this.connections.ending.add(this);
  }

  /** Takes a failed or closed connection one step towards its end, and says whether it got there. */
  windDown(): boolean {
    this.drain();
    if (this.isClosed) return this.release();
    this.peer.lose(this.failure!);
    this.close();
    return false;
  }

  protected abandon(request: RemoteAccess): void {
    const reason = this.failure ?? 'the connection was closed';
    request.complete(
      new RankwireError('PEER_LOST', `${this.peer.label} was lost on transport ${this.transport}: ${reason}`),
    );
  }

  private onMessage(message: Buffer): void {
    if (message.length === 0) this.isReady = this.failure === null;
    else if (this.failure === null) {
      this.takeOffer(JSON.parse(message.toString()));
      this.lifeline.send(READY);
    }
  }
}

/** A module's connections. */
export class Connections {
  readonly all = new Set<Connection>();
  readonly ending = new Set<Connection>();
  private roundsUntilDispatch = ROUNDS_PER_DISPATCH;

  constructor(readonly lifelines: Lifelines) {}

  /** Call it last in the module's `progress`. */
  progress(): number {
    let events = 0;
    if (--this.roundsUntilDispatch === 0) {
      this.roundsUntilDispatch = ROUNDS_PER_DISPATCH;
      events = this.lifelines.dispatch();
    }
    return this.ending.size === 0 ? events : events + this.windDown();
  }

  /** Returns how many connections ended. */
  windDown(): number {
    const ended = [...this.ending].filter((connection) => connection.windDown());
    for (const connection of ended) {
      this.ending.delete(connection);
      this.all.delete(connection);
    }
    return ended.length;
  }

  failAll(reason: string): void {
    for (const connection of this.all) connection.fail(reason);
  }

  closeAll(): void {
    for (const connection of this.all) connection.close();
  }
}
