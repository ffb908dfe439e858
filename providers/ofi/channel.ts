import { randomFillSync } from 'node:crypto';
import type {
  AtomicRequest,
  Endpoint,
  RemoteAccess,
  Transfer,
  TransportPeer,
} from '../../framework/contracts/transport';
import { RankwireError } from '../../framework/errors';
import { copyBytes } from '../../framework/memory/bytes';
import { FI } from './abi';
import { Inbox } from './inbox';
import type { Liaison } from './liaison';
import {
  ACK_REQUEST_BYTES,
  CHANNEL_MASK,
  distance,
  PACKET_OVERHEAD,
  POSITION_MASK,
  PREFIX_BYTES,
  RECORD_BYTES,
  unitsOf,
  WINDOW,
} from './packet';
import type { Port } from './port';
import { previousValue } from './rdma';
import { attachRegion } from './registrar';
import type { Slot, SlotOwner } from './slots';

/** Sends, puts, gets and atomics that the provider may hold for one peer. */
const MAX_OPEN_OPERATIONS = 64;

/** The data path to one peer. */
export class Channel implements Endpoint, SlotOwner {
  readonly attach = attachRegion;
  readonly inbox: Inbox;
  /** What the peer must put in its packets. */
  readonly ticket = randomFillSync(new Int32Array(2));
  /** The position after the last packet sent. */
  position = 0;
  private readonly peerTicket = new Int32Array(2);
  private readonly requests = new Set<Slot>();
  readonly liaison: Liaison;
  private destination: number | bigint = 0;
  private isReady = false;
  private acknowledged = 0;
  private ackRequestedAt = -1;
  private openOperations = 0;

  constructor(
    readonly number: number,
    readonly peer: TransportPeer,
    private readonly port: Port,
    createLiaison: (channel: Channel) => Liaison,
  ) {
    this.ticket[0] = (this.ticket[0] & ~CHANNEL_MASK) | number;
    this.inbox = new Inbox(peer);
    this.liaison = createLiaison(this);
  }

  get hasOpenRequests(): boolean {
    return this.requests.size > 0;
  }

  get isAcknowledged(): boolean {
    return this.acknowledged === this.position;
  }

  start(ticket: ArrayLike<number>, destination: number | bigint): void {
    this.peerTicket.set(ticket);
    this.destination = destination;
    this.isReady = true;
  }

  stop(): void {
    this.isReady = false;
  }

  send(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean {
    const packetBytes = PACKET_OVERHEAD + length;
    if (!this.hasRoomFor(packetBytes)) return false;
    const slot = this.port.slotFor(packetBytes);
    writeRecord(slot, PREFIX_BYTES, header, data, offset, length);
    return this.transmit(slot, packetBytes);
  }

  /** Only the peer's word counts: data in a socket's buffer is discarded when we close with anything unread. */
  isFlushed(): boolean {
    if (this.isAcknowledged) return true;
    if (this.ackRequestedAt !== this.position && this.hasRoomFor(ACK_REQUEST_BYTES)) {
      if (this.transmit(this.port.small.take(), ACK_REQUEST_BYTES)) this.ackRequestedAt = this.position;
    }
    return false;
  }

  put(transfer: Transfer): boolean {
    const slot = this.slotForRequest();
    return slot !== null && this.track(transfer, slot, this.port.rdma!.put(transfer, slot, this.destination));
  }

  get(transfer: Transfer): boolean {
    const slot = this.slotForRequest();
    return slot !== null && this.track(transfer, slot, this.port.rdma!.get(transfer, slot, this.destination));
  }

  atomic(request: AtomicRequest): boolean {
    const slot = this.slotForRequest();
    return slot !== null && this.track(request, slot, this.port.rdma!.atomic(request, slot, this.destination));
  }

  close(): void {
    this.liaison.close();
  }

  onPacket(slot: Slot, length: number): void {
    const positions = slot.words[2];
    // Packets overtake one another, and with them old acknowledgements.
    if (distance(this.acknowledged, positions >>> 16) <= distance(this.acknowledged, this.position)) {
      this.acknowledged = positions >>> 16;
    }
    if (length === PREFIX_BYTES) return;
    if (!this.inbox.accept(positions & POSITION_MASK, slot.bytes, slot.words, length)) {
      this.liaison.fail('it sent a malformed packet');
    }
  }

  /** False if it must be tried again. */
  acknowledge(): boolean {
    return !this.inbox.owesAck || (this.isReady && this.transmit(this.port.small.take(), PREFIX_BYTES));
  }

  onCompletion(slot: Slot, _length: number, problem: string | null): void {
    const { request } = slot;
    this.openOperations--;
    if (request !== null && 'previous' in request) {
      request.previous = previousValue(slot, (request as AtomicRequest).width);
    }
    slot.release();
    if (problem !== null) this.liaison.fail(`libfabric failed a transfer (${problem})`);
    if (request !== null && this.requests.delete(slot))
      request.complete(problem === null ? null : this.lossBy(problem));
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

  private hasRoomFor(packetBytes: number): boolean {
    return (
      this.isReady &&
      this.openOperations < MAX_OPEN_OPERATIONS &&
      distance(this.acknowledged, this.position) + unitsOf(packetBytes) <= WINDOW
    );
  }

  private transmit(slot: Slot, packetBytes: number): boolean {
    const { words } = slot;
    words[0] = this.peerTicket[0];
    words[1] = this.peerTicket[1];
    words[2] = this.position | (this.inbox.position << 16);
    const result = this.port.transmit(slot, packetBytes, this.destination, this);
    if (slot.owner === null) slot.release();
    else this.openOperations++;
    if (result !== 0) return this.refused(result);
    if (packetBytes !== PREFIX_BYTES) this.position = (this.position + unitsOf(packetBytes)) & POSITION_MASK;
    this.inbox.markReported();
    return true;
  }

  private slotForRequest(): Slot | null {
    return this.isReady && this.openOperations < MAX_OPEN_OPERATIONS ? this.port.small.take() : null;
  }

  private track(request: RemoteAccess, slot: Slot, result: number): boolean {
    if (result !== 0) {
      slot.release();
      return this.refused(result);
    }
    slot.owner = this;
    slot.request = request;
    this.requests.add(slot);
    this.openOperations++;
    return true;
  }

  /** A dead peer can mean FI_EAGAIN for ever; the lifeline ends that. */
  private refused(result: number): false {
    if (result === -FI.EAGAIN) this.port.wasRefused = true;
    else this.liaison.fail(`libfabric refused a transfer (${this.port.describe(result)})`);
    return false;
  }
}

function writeRecord(slot: Slot, at: number, header: Int32Array, data: Uint8Array, offset: number, length: number) {
  const { words } = slot;
  const word = at >> 2;
  words[word] = length;
  words[word + 1] = header[0];
  words[word + 2] = header[1];
  words[word + 3] = header[2];
  words[word + 4] = header[3];
  copyBytes(slot.bytes, at + RECORD_BYTES, data, offset, length);
}
