import { HEADER_WORDS, type TransportPeer } from '../../framework/contracts/transport';
import {
  ACK_REQUEST_BYTES,
  distance,
  POSITION_MASK,
  PREFIX_BYTES,
  RECORD_BYTES,
  recordAfter,
  unitsOf,
  WINDOW,
} from './packet';

/** Puts one peer's packets in order, and delivers their fragments. */
export class Inbox {
  /** Everything before this position has been delivered. */
  position = 0;
  /** The position that the peer was last told of. */
  private reported = 0;
  private isAckRequested = false;
  private readonly header = new Int32Array(HEADER_WORDS);
  /** Copies, so that packets which overtook another never hold the buffer that it needs. */
  private readonly early = new Map<number, Uint8Array>();

  constructor(private readonly peer: TransportPeer) {}

  get owesAck(): boolean {
    return this.isAckRequested || distance(this.reported, this.position) >= WINDOW / 2;
  }

  /** A packet that carries `position` has left. */
  markReported(): void {
    this.reported = this.position;
    this.isAckRequested = false;
  }

  /** False if the packet is malformed. */
  accept(position: number, bytes: Uint8Array, words: Int32Array, length: number): boolean {
    if (position !== this.position) {
      if (distance(this.position, position) > WINDOW) return false;
      this.early.set(position, bytes.slice(0, length));
      return true;
    }
    if (!this.deliver(bytes, words, length)) return false;
    for (let next; this.early.size > 0 && (next = this.early.get(this.position));) {
      this.early.delete(this.position);
      if (!this.deliver(next, new Int32Array(next.buffer, 0, next.length >> 2), next.length)) return false;
    }
    return true;
  }

  private deliver(bytes: Uint8Array, words: Int32Array, length: number): boolean {
    const { header } = this;
    this.position = (this.position + unitsOf(length)) & POSITION_MASK;
    if (length === ACK_REQUEST_BYTES) {
      this.isAckRequested = true;
      return true;
    }
    for (let record = PREFIX_BYTES; record < length;) {
      const word = record >> 2;
      const start = record + RECORD_BYTES;
      const size = words[word];
      if (!(size >= 0 && start + size <= length)) return false;
      for (let i = 0; i < HEADER_WORDS; i++) header[i] = words[word + 1 + i];
      this.peer.deliver(header, bytes, start, size);
      record = recordAfter(start + size);
    }
    return true;
  }
}
