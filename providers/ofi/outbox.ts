import { copyBytes } from '../../framework/memory/bytes';
import type { Inbox } from './inbox';
import {
  ACK_REQUEST_BYTES,
  distance,
  PACKET_OVERHEAD,
  POSITION_MASK,
  PREFIX_BYTES,
  RECORD_BYTES,
  recordAfter,
  unitsOf,
  WINDOW,
} from './packet';
import type { Port, Sender } from './port';
import type { Failure, Slot, SlotOwner } from './slots';

/** Packets too large to inject that the provider may hold for one peer. */
const MAX_OPEN_SENDS = 64;
const RESOLVED = Promise.resolve();

export interface OutboxOwner extends Sender {
  /** A batch could not leave: call `catchUp` after each poll until it succeeds. */
  onBehind(): void;
  onAccepted(): void;
}

/** Makes one peer's packets, and keeps those that are unacknowledged within the window. */
export class Outbox implements SlotOwner {
  /** The position after the last packet sent. */
  position = 0;
  private readonly ticket = new Int32Array(2);
  private destination: number | bigint | null = null;
  private acknowledged = 0;
  private ackRequestedAt = -1;
  private openSends = 0;
  private owesGreeting = false;
  private batch: Slot | null = null;
  private batchBytes = 0;

  constructor(
    private readonly port: Port,
    private readonly inbox: Inbox,
    private readonly owner: OutboxOwner,
  ) {}

  get isAcknowledged(): boolean {
    return this.acknowledged === this.position;
  }

  get hasOpenSends(): boolean {
    return this.openSends > 0;
  }

  start(ticket: ArrayLike<number>, destination: number | bigint): void {
    this.ticket.set(ticket);
    this.destination = destination;
  }

  /** Sees that some packet goes, even if there is nothing to say. */
  greet(): void {
    this.owesGreeting = true;
    this.owner.onBehind();
  }

  stop(): void {
    this.owesGreeting = false;
    this.batch?.release();
    this.batch = this.destination = null;
  }

  send(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean {
    const packetBytes = PACKET_OVERHEAD + length;
    if (!this.sendBatch() || !this.hasRoomFor(packetBytes)) return false;
    const slot = this.port.takeSlot(packetBytes, this.owner);
    if (slot === null) return false;
    writeRecord(slot, PREFIX_BYTES, header, data, offset, length);
    return this.transmitOrRelease(slot, packetBytes);
  }

  /** The batch leaves when it is full, before any other packet, or in a microtask. */
  addToBatch(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean {
    const { small } = this.port;
    if (recordAfter(this.batchBytes) + RECORD_BYTES + length > small.slotBytes && !this.sendBatch()) return false;
    if (this.batch === null) {
      this.batch = this.hasRoomFor(small.slotBytes) ? this.port.takeSlot(small.slotBytes, this.owner) : null;
      if (this.batch === null) return false;
      this.batchBytes = PREFIX_BYTES;
      void RESOLVED.then(() => this.sendBatch());
    }
    const at = recordAfter(this.batchBytes);
    writeRecord(this.batch, at, header, data, offset, length);
    this.batchBytes = at + RECORD_BYTES + length;
    return true;
  }

  /** Only the peer's word counts: data in a socket's buffer is discarded when we close with anything unread. */
  flush(): boolean {
    if (!this.sendBatch()) return false;
    if (this.isAcknowledged) return true;
    if (this.ackRequestedAt !== this.position && this.hasRoomFor(ACK_REQUEST_BYTES)) {
      if (this.sendControl(ACK_REQUEST_BYTES)) this.ackRequestedAt = this.position;
    }
    return false;
  }

  /** Sends what is due. False if it must be tried again. */
  catchUp(): boolean {
    if (!this.sendBatch()) return false;
    if (!this.inbox.owesAck && !this.owesGreeting) return true;
    return this.destination !== null && this.sendControl(PREFIX_BYTES);
  }

  /** Packets overtake one another, and with them old acknowledgements. */
  onAcknowledged(position: number): void {
    const { acknowledged } = this;
    if (distance(acknowledged, position) <= distance(acknowledged, this.position)) this.acknowledged = position;
  }

  onCompletion(slot: Slot, _length: number, failure: Failure | null): void {
    this.openSends--;
    slot.release();
    if (failure !== null) this.owner.onFailure(failure);
  }

  private hasRoomFor(packetBytes: number): boolean {
    return (
      this.destination !== null &&
      this.openSends < MAX_OPEN_SENDS &&
      distance(this.acknowledged, this.position) + unitsOf(packetBytes) <= WINDOW
    );
  }

  private sendBatch(): boolean {
    const { batch } = this;
    if (batch === null) return true;
    this.batch = null;
    if (this.transmit(batch, this.batchBytes)) return true;
    this.batch = batch;
    if (this.destination === null) this.stop();
    else this.owner.onBehind();
    return false;
  }

  private sendControl(packetBytes: number): boolean {
    const slot = this.port.takeSlot(packetBytes, this.owner);
    return slot !== null && this.transmitOrRelease(slot, packetBytes);
  }

  private transmitOrRelease(slot: Slot, packetBytes: number): boolean {
    if (this.transmit(slot, packetBytes)) return true;
    slot.release();
    return false;
  }

  private transmit(slot: Slot, packetBytes: number): boolean {
    const { words } = slot;
    words[0] = this.ticket[0];
    words[1] = this.ticket[1];
    words[2] = this.position | (this.inbox.position << 16);
    const result = this.port.transmit(slot, packetBytes, this.destination!, this);
    if (result !== 0) return this.port.refused(result, this.owner);
    if (slot.owner === null) slot.release();
    else this.openSends++;
    if (packetBytes !== PREFIX_BYTES) this.position = (this.position + unitsOf(packetBytes)) & POSITION_MASK;
    this.owesGreeting = false;
    this.inbox.markReported();
    this.owner.onAccepted();
    return true;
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
