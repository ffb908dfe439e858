import type { Outgoing, Peer } from '../../framework/contracts/peers';
import { MIN_FRAGMENT } from '../../framework/contracts/transport';
import { RankwireError } from '../../framework/errors';
import { NO_BYTES } from '../../framework/memory/bytes';
import { HostPayload } from '../../framework/memory/host-payload';
import { Queue } from '../../framework/queue';
import { postToNic } from './atomic';
import { checkRange, checkWholeElements, checkWord, checkWritable } from './checks';
import type { LocalPart } from './local-part';
import type { Shared } from './shared';
import {
  ATOMIC_BYTES,
  REPLY_ERRORS,
  Kind,
  MAX_BODY_BYTES,
  MAX_REQUESTS,
  readAtomic,
  readRecord,
  RECORD_BYTES,
  SUCCESS,
  dataViewOf,
} from './wire';
import { widthOf } from './words';

const WHOSE = "the target's part";

interface Reply {
  readonly id: number;
  readonly status: number;
  readonly body: Uint8Array;
}

/** Serves one peer's requests. A fault in a request is answered; one that breaks the protocol drops the peer. */
export class Responder implements Outgoing {
  private readonly replies = new Queue<Reply>();
  private unanswered = 0;

  constructor(
    private readonly shared: Shared,
    private readonly peer: Peer,
    private readonly scratch: Uint8Array,
  ) {}

  onRequest(header: Int32Array, data: Uint8Array, offset: number, length: number): void {
    const { 0: kind, 1: id, 2: partId, 3: code } = header;
    if (++this.unanswered > MAX_REQUESTS) throw new Error(`more than ${MAX_REQUESTS} requests are unanswered`);
    const view = dataViewOf(data, offset, length);
    try {
      if (kind === Kind.put) this.reply(id, SUCCESS, this.put(partId, view, data, offset));
      else if (kind === Kind.get) this.reply(id, SUCCESS, this.get(partId, view));
      else if (kind === Kind.accumulate) this.reply(id, SUCCESS, this.accumulate(partId, code, view, data, offset));
      else if (kind === Kind.atomic) this.reply(id, SUCCESS, this.atomic(partId, view));
      else this.relay(id, view, data.subarray(offset + ATOMIC_BYTES, offset + length));
    } catch (thrown) {
      if (!(thrown instanceof RankwireError)) throw thrown;
      this.refuse(id, thrown);
    }
  }

  pump(): boolean {
    while (this.replies.length > 0) {
      const { id, status, body } = this.replies.peek()!;
      if (!this.trySend(id, status, body)) return false;
      this.replies.shift();
    }
    return true;
  }

  private put(partId: number, view: DataView, data: Uint8Array, dataOffset: number): Uint8Array {
    const part = this.writablePart(partId);
    part.access((payload) =>
      forEachPut(view, part.size, (offset, at, length) => payload.write(offset, data, dataOffset + at, length)),
    );
    return NO_BYTES;
  }

  private accumulate(partId: number, code: number, view: DataView, data: Uint8Array, dataOffset: number): Uint8Array {
    const part = this.writablePart(partId);
    const accumulator = this.shared.accumulators.withCode(code);
    const body = new HostPayload(this.shared.memory, data, dataOffset, view.byteLength);
    part.access((payload) =>
      forEachPut(view, part.size, (offset, at, length) => {
        checkWholeElements({ offset, length }, accumulator.elementSize);
        accumulator.apply(payload, offset, body, at, length, part.isShared);
      }),
    );
    return NO_BYTES;
  }

  private get(partId: number, view: DataView): Uint8Array {
    const part = this.shared.parts.find(partId, this.peer.namespace);
    const capacity = Math.min(this.peer.maxFragment, MAX_BODY_BYTES);
    let filled = 0;
    part.access((payload) => {
      for (let at = 0; at < view.byteLength; at += RECORD_BYTES) {
        const { offset, length } = readRecord(view, at);
        checkRange(WHOSE, part.size, offset, length);
        if (filled + length > capacity) throw new Error('the reply would not fit a fragment');
        if (length > 0) payload.read(offset, this.scratch, filled, length);
        filled += length;
      }
    });
    return this.scratch.subarray(0, filled);
  }

  private atomic(partId: number, view: DataView): Uint8Array {
    const { operation, offset, operand, expected } = readAtomic(view);
    const part = this.writablePart(partId);
    checkWord(WHOSE, part.size, offset, widthOf(operand));
    return this.encode(BigInt(part.atomic(operation, offset, operand, expected)));
  }

  private relay(id: number, view: DataView, descriptor: Uint8Array): void {
    const { rma } = this.shared;
    const atomic = readAtomic(view);
    const attachment = rma.attach(this.peer, descriptor);
    if (attachment === null) throw new RankwireError('TRANSFER_FAILED', "its NIC cannot reach the sender's part");
    try {
      checkWord("the sender's part", attachment.length, atomic.offset, widthOf(atomic.operand));
    } catch (thrown) {
      attachment.release();
      throw thrown;
    }
    const relayed = {
      ...atomic,
      previous: 0n,
      start: () => true,
      complete: (error: RankwireError | null) => {
        attachment.release();
        if (error) this.refuse(id, error);
        else this.reply(id, SUCCESS, this.encode(relayed.previous));
      },
    };
    postToNic(rma, this.peer, attachment, relayed);
  }

  private writablePart(partId: number): LocalPart {
    const part = this.shared.parts.find(partId, this.peer.namespace);
    checkWritable(WHOSE, part.readOnly);
    return part;
  }

  private encode(previous: bigint): Uint8Array {
    dataViewOf(this.scratch, 0, 8).setBigInt64(0, previous, true);
    return this.scratch.subarray(0, 8);
  }

  private refuse(id: number, error: RankwireError): void {
    const status = Math.max(REPLY_ERRORS.indexOf(error.code), 0);
    this.reply(id, status, Buffer.from(error.message).subarray(0, MIN_FRAGMENT));
  }

  private reply(id: number, status: number, body: Uint8Array): void {
    if ((this.replies.length === 0 && this.trySend(id, status, body)) || this.peer.lost) return;
    this.replies.push({ id, status, body: new Uint8Array(body) });
    this.peer.schedule(this);
  }

  private trySend(id: number, status: number, body: Uint8Array): boolean {
    if (!this.peer.trySend(Kind.reply, id, status, 0, body, 0, body.length)) return false;
    this.unanswered--;
    return true;
  }
}

/** Walks records that are each followed by their bytes, which start `at` that place in the request. */
function forEachPut(view: DataView, partSize: number, use: (offset: number, at: number, length: number) => void): void {
  for (let at = 0; at < view.byteLength;) {
    const { offset, length } = readRecord(view, at);
    const bytesAt = at + RECORD_BYTES;
    at = bytesAt + length;
    if (at > view.byteLength) throw new Error('a record is cut short');
    checkRange(WHOSE, partSize, offset, length);
    if (length > 0) use(offset, bytesAt, length);
  }
}
