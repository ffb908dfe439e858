import { randomFillSync } from 'node:crypto';
import type {
  AtomicRequest,
  Endpoint,
  RemoteAccess,
  Transfer,
  TransportPeer,
} from '../../framework/contracts/transport';
import { RankwireError } from '../../framework/errors';
import type { ConnectionManager } from './connection-manager';
import { Inbox } from './inbox';
import { Outbox, type OutboxOwner } from './outbox';
import { ENDPOINT_MASK, POSITION_MASK, PREFIX_BYTES } from './packet';
import type { Port } from './port';
import { previousValue } from './rdma';
import { attachRegion } from './registrar';
import type { Failure, Slot, SlotOwner } from './slots';

/** Puts, gets and atomics that the provider may hold for one peer. */
const MAX_OPEN_REQUESTS = 64;
/** Larger fragments gain little from sharing a packet. */
const MAX_BATCHED_FRAGMENT = 256;

/** What the endpoints of a module share. */
export interface EndpointHost {
  readonly port: Port;
  readonly batchAfter: number;
  /** Those whose `catchUp` is due after each poll. */
  readonly behind: Set<Outbox>;
  mayBatch(): boolean;
  /** The provider may have opened a socket. */
  onConnected(): void;
  createManager(endpoint: OfiEndpoint): ConnectionManager;
}

/** The data path to one peer. */
export class OfiEndpoint implements Endpoint, OutboxOwner, SlotOwner {
  readonly attach = attachRegion;
  /** What the peer must put in its packets. */
  readonly ticket = randomFillSync(new Int32Array(2));
  readonly inbox: Inbox;
  readonly outbox: Outbox;
  readonly manager: ConnectionManager;
  /** How often there has been no room since the provider last accepted something. */
  refusals = 0;
  private readonly port: Port;
  private readonly requests = new Set<Slot>();
  private destination: number | bigint | null = null;
  private hasSent = false;
  private hasHeard = false;
  private onFirstPacket: (() => void) | null = null;
  private round = 0;
  private sendsThisRound = 0;

  constructor(
    readonly number: number,
    readonly peer: TransportPeer,
    private readonly host: EndpointHost,
  ) {
    this.port = host.port;
    this.ticket[0] = (this.ticket[0] & ~ENDPOINT_MASK) | number;
    this.inbox = new Inbox(peer);
    this.outbox = new Outbox(host.port, this.inbox, this);
    this.manager = host.createManager(this);
  }

  get hasOpenRequests(): boolean {
    return this.requests.size > 0;
  }

  start(ticket: ArrayLike<number>, destination: number | bigint): void {
    this.destination = destination;
    this.outbox.start(ticket, destination);
  }

  /** The side with the higher ticket connects, by an empty packet if need be, and the other waits to hear from it. */
  startInTurn(ticket: ArrayLike<number>, destination: number | bigint): void {
    const lead = this.ticket[1] - ticket[1] || this.ticket[0] - ticket[0];
    if (lead < 0 && !this.hasHeard) {
      this.onFirstPacket = () => this.start(ticket, destination);
      return;
    }
    this.start(ticket, destination);
    if (lead >= 0) this.outbox.greet();
  }

  stop(): void {
    this.onFirstPacket = null;
    this.destination = null;
    this.outbox.stop();
  }

  send(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean {
    const { host, outbox } = this;
    if (this.round !== this.port.round) this.sendsThisRound = 0;
    this.round = this.port.round;
    return this.sendsThisRound++ >= host.batchAfter && length <= MAX_BATCHED_FRAGMENT && host.mayBatch()
      ? outbox.addToBatch(header, data, offset, length)
      : outbox.send(header, data, offset, length);
  }

  isFlushed(): boolean {
    return this.outbox.flush();
  }

  put(transfer: Transfer): boolean {
    return this.request('put', transfer);
  }

  get(transfer: Transfer): boolean {
    return this.request('get', transfer);
  }

  atomic(request: AtomicRequest): boolean {
    return this.request('atomic', request);
  }

  close(): void {
    this.manager.close();
  }

  onPacket(slot: Slot, length: number): void {
    const { inbox } = this;
    if (!this.hasHeard) {
      this.hasHeard = true;
      this.host.onConnected();
      this.onFirstPacket?.();
    }
    const positions = slot.words[2];
    this.outbox.onAcknowledged(positions >>> 16);
    if (length === PREFIX_BYTES) return;
    if (!inbox.accept(positions & POSITION_MASK, slot.bytes, slot.words, length)) {
      this.manager.fail('it sent a malformed packet');
    } else if (inbox.owesAck) this.onBehind();
  }

  onBehind(): void {
    this.host.behind.add(this.outbox);
  }

  onAccepted(): void {
    this.refusals = 0;
    if (this.hasSent) return;
    this.hasSent = true;
    this.host.onConnected();
  }

  onRefused(shortage: RankwireError | null): void {
    if (this.refusals++ === 0) this.manager.stall.start();
    this.manager.stall.shortage = shortage;
  }

  onFailure({ problem, shortage }: Failure): void {
    this.manager.fail(`libfabric failed a transfer (${problem})`, shortage);
  }

  onCompletion(slot: Slot, _length: number, failure: Failure | null): void {
    const request = slot.request as Transfer | AtomicRequest;
    if ('width' in request) request.previous = previousValue(slot, request.width);
    slot.release();
    if (failure !== null) this.onFailure(failure);
    if (this.requests.delete(slot)) request.complete(failure && (failure.shortage ?? this.lossBy(failure.problem)));
  }

  /** For requests that the provider will never finish. Their slots stay out of use, and keep their buffers alive. */
  abandonRequests(): void {
    for (const slot of this.requests) {
      this.requests.delete(slot);
      slot.request!.complete(this.lossBy('the transfer never finished'));
    }
  }

  private lossBy(problem: string): RankwireError {
    return new RankwireError('PEER_LOST', `${this.peer.label} was lost on transport ofi: ${problem}`);
  }

  private request(kind: 'put' | 'get' | 'atomic', request: RemoteAccess): boolean {
    const { port, destination } = this;
    if (destination === null || this.requests.size >= MAX_OPEN_REQUESTS) return false;
    const slot = port.takeSlot(0, this);
    if (slot === null) return false;
    const result = port.rdma![kind](request as Transfer & AtomicRequest, slot, destination);
    if (result !== 0) {
      slot.release();
      return port.refused(result, this);
    }
    slot.owner = this;
    slot.request = request;
    this.requests.add(slot);
    this.onAccepted();
    return true;
  }
}
