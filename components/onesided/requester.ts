import type { Peer } from '../../framework/contracts/peers';
import type { RmaRequest } from '../../framework/contracts/rma';
import { RankwireError } from '../../framework/errors';
import { transferFailure, writePayload } from '../../framework/memory/host-payload';
import { Queue } from '../../framework/queue';
import type { Accumulator } from './accumulator';
import type { RemoteAtomic } from './atomic';
import {
  ATOMIC_BYTES,
  REPLY_ERRORS,
  Kind,
  MAX_BODY_BYTES,
  MAX_REQUESTS,
  RECORD_BYTES,
  SUCCESS,
  dataViewOf,
  writeAtomic,
  writeRecord,
} from './wire';

const MAX_BYTES_IN_FLIGHT = 512 * 1024;

export interface EmulatedRange extends RmaRequest {
  /** Makes a put combine its data with what the target holds. */
  readonly accumulator?: Accumulator;
}

/** One range of a put or get, which may take several requests. */
class Span {
  sent = 0;
  /** The replies that it waits for, plus one while some of it is unsent. */
  owed = 1;
  error: RankwireError | null = null;

  constructor(
    readonly partId: number,
    readonly request: EmulatedRange,
  ) {}

  settleOne(error: RankwireError | null): void {
    this.error ??= error;
    if (--this.owed === 0) this.request.done(this.error);
  }
}

interface QueuedAtomic {
  readonly partId: number;
  readonly atomic: RemoteAtomic;
  readonly relayed: Uint8Array | null;
}

/** The part of a span that one request carries. */
interface Slice {
  readonly span: Span;
  readonly position: number;
  readonly length: number;
}

interface Sent {
  readonly atomic: RemoteAtomic | null;
  readonly slices: readonly Slice[];
  readonly bytes: number;
  readonly replyBytes: number;
}

/** Asks one peer to do what its transport cannot. Queued ranges share fragments, and only so many are unanswered. */
export class Requester {
  private readonly queue = new Queue<Span | QueuedAtomic>();
  private readonly unanswered = new Map<number, Sent>();
  private readonly view: DataView;
  private readonly capacity: number;
  private bytesInFlight = 0;
  private lastId = 0;
  private busy = false;

  /** All requesters can share `scratch`, since none of them sends from within another's turn. */
  constructor(
    private readonly peer: Peer,
    private readonly scratch: Uint8Array,
  ) {
    this.view = dataViewOf(scratch, 0, scratch.length);
    this.capacity = Math.min(peer.maxFragment, MAX_BODY_BYTES);
  }

  /** Nothing is sent before `pump`. */
  addRange(partId: number, request: EmulatedRange): void {
    if (this.peer.lost) request.done(this.peer.lost);
    else this.queue.push(new Span(partId, request));
  }

  /** With `relayed`, the descriptor of our own memory, the peer's NIC applies the atomic there. */
  addAtomic(partId: number, atomic: RemoteAtomic, relayed: Uint8Array | null): void {
    if (this.peer.lost) return atomic.complete(this.peer.lost);
    this.queue.push({ partId, atomic, relayed });
    this.pump();
  }

  pump(): void {
    if (this.busy) return;
    this.busy = true;
    for (let next; this.hasCredit() && (next = this.queue.peek());) {
      if (next instanceof Span) this.sendRanges(next);
      else this.sendAtomic(next);
    }
    this.busy = false;
  }

  onReply(id: number, status: number, data: Uint8Array, offset: number, length: number): void {
    const sent = this.unanswered.get(id);
    if (!sent || (status === SUCCESS && length !== sent.replyBytes)) throw new Error('it answers no request');
    const error = status === SUCCESS ? null : this.errorOf(status, data.subarray(offset, offset + length));
    this.unanswered.delete(id);
    this.bytesInFlight -= sent.bytes;
    if (error === null && sent.atomic) sent.atomic.previous = dataViewOf(data, offset, length).getBigInt64(0, true);
    else if (error === null && length > 0) store(sent.slices, data, offset);
    this.busy = true;
    settle(sent, error);
    this.busy = false;
    this.pump();
  }

  close(error: RankwireError): void {
    for (const sent of this.unanswered.values()) settle(sent, error);
    this.unanswered.clear();
    for (let next; (next = this.queue.shift());) {
      if (next instanceof Span) next.settleOne(error);
      else next.atomic.complete(error);
    }
  }

  private hasCredit(): boolean {
    return this.unanswered.size < MAX_REQUESTS && this.bytesInFlight < MAX_BYTES_IN_FLIGHT && !this.peer.lost;
  }

  private sendAtomic({ partId, atomic, relayed }: QueuedAtomic): void {
    this.queue.shift();
    if (!atomic.start()) return;
    writeAtomic(this.view, atomic);
    if (relayed) this.scratch.set(relayed, ATOMIC_BYTES);
    const bytes = ATOMIC_BYTES + (relayed?.length ?? 0);
    this.send(relayed ? Kind.relay : Kind.atomic, partId, bytes, { atomic, slices: [], bytes, replyBytes: 8 });
  }

  /** Fills one request from the head of the queue. */
  private sendRanges({ partId, request: { direction, accumulator } }: Span): void {
    const slices: Slice[] = [];
    const finished: Span[] = [];
    let requestBytes = 0;
    let replyBytes = 0;
    for (let span; (span = this.queue.peek()) instanceof Span;) {
      const { request } = span;
      const unused = this.capacity - requestBytes - replyBytes - RECORD_BYTES;
      const room = unused - (unused % (accumulator?.elementSize ?? 1));
      const isAlike = span.partId === partId && request.direction === direction && request.accumulator === accumulator;
      if (room <= 0 || !isAlike) break;
      if (span.sent === 0 && !request.start()) {
        this.queue.shift();
        continue;
      }
      const length = Math.min(request.length - span.sent, room);
      if (span.error === null && this.writeSlice(span, requestBytes, length)) {
        slices.push({ span, position: request.position + span.sent, length });
        span.owed++;
        span.sent += length;
        requestBytes += direction === 'put' ? RECORD_BYTES + length : RECORD_BYTES;
        if (direction === 'get') replyBytes += length;
      }
      if (span.error !== null || span.sent === request.length) finished.push(this.queue.shift() as Span);
    }
    const sent = { atomic: null, slices, bytes: requestBytes + replyBytes, replyBytes };
    const kind = accumulator ? Kind.accumulate : Kind[direction];
    if (slices.length > 0) this.send(kind, partId, requestBytes, sent, accumulator?.code);
    for (const span of finished) span.settleOne(null);
  }

  private writeSlice(span: Span, at: number, length: number): boolean {
    const { direction, payload, position, offset } = span.request;
    try {
      writeRecord(this.view, at, offset + span.sent, length);
      if (direction === 'put') payload.read(position + span.sent, this.scratch, at + RECORD_BYTES, length);
      return true;
    } catch (thrown) {
      span.error = transferFailure(thrown);
      return false;
    }
  }

  private send(kind: number, partId: number, length: number, sent: Sent, code = 0): void {
    this.lastId = (this.lastId + 1) | 0;
    this.unanswered.set(this.lastId, sent);
    this.bytesInFlight += sent.bytes;
    this.peer.send(kind, this.lastId, partId, code, this.scratch.subarray(0, length));
  }

  private errorOf(status: number, message: Uint8Array): RankwireError {
    const code = REPLY_ERRORS[status] ?? 'TRANSFER_FAILED';
    return new RankwireError(code, `${this.peer.label} refused a window operation: ${Buffer.from(message).toString()}`);
  }
}

function store(slices: readonly Slice[], data: Uint8Array, offset: number): void {
  for (const { span, position, length } of slices) {
    span.error ??= writePayload(span.request.payload, position, data, offset, length);
    offset += length;
  }
}

function settle({ atomic, slices }: Sent, error: RankwireError | null): void {
  atomic?.complete(error);
  for (const { span } of slices) span.settleOne(error);
}
