import type { Payload } from '../../framework/contracts/memory';
import type { Wait } from '../../framework/contracts/progress';
import type { Exposure } from '../../framework/contracts/rma';
import { peerClosedError, RankwireError } from '../../framework/errors';
import { canChangeLength } from '../../framework/memory/bytes';
import { finishPayload, transferFailure } from '../../framework/memory/host-payload';
import { addressOf } from '../../framework/platform/block';
import { roundUp } from '../../framework/platform/mapping';
import { clock } from '../../framework/progress/event-loop';
import { BaseOperation } from '../../framework/progress/operation';
import type { LongSend } from './channel';
import type { WaitingSend } from './flow';
import type { Link } from './link';
import { encodeDirectOffer, encodeSize, Kind } from './protocol';

const BYTES_PER_TURN = 256 * 1024;
/** A withdrawal that takes less than this needs no explanation. */
const PROMPT_ANSWER_MS = 10;

type Stage = 'new' | 'waiting' | 'offered' | 'streaming';

/** A send that could not go at once: it waits for credit or room, or is too long to be sent unasked. */
export class Send extends BaseOperation implements WaitingSend, LongSend {
  previous: WaitingSend | null = null;
  next: WaitingSend | null = null;
  private stage: Stage = 'new';
  private id: number | null = null;
  private offer: Uint8Array | null = null;
  /** Of data that the receiver may read directly. */
  private address = NaN;
  private exposure: Exposure | null = null;
  private withdrawal: RankwireError | null = null;
  private withdrawnAt = 0;
  private receiveId = 0;
  private position = 0;
  private end = 0;
  /** Holds the packed fragment at `stagedAt`, so that a full transport does not cost a second packing. */
  private staging: Uint8Array | null = null;
  private stagedAt = -1;

  constructor(
    private readonly link: Link,
    private readonly tag: number,
    private readonly payload: Payload,
  ) {
    super();
  }

  post(): this {
    const { peer, flow } = this.link;
    peer.underWay++;
    if (peer.lost) this.conclude(peer.lost);
    else if (!flow.isClear || !this.start()) {
      this.stage = 'waiting';
      flow.enqueue(this);
      if (this.payload.size <= this.link.eagerLimit) this.payload.device?.prefetch();
    }
    return this;
  }

  /** Sends the message, or its offer. False if the transport has no room, or the data is still on its way from a device. */
  start(): boolean {
    try {
      return this.id === null && this.payload.size <= this.link.eagerLimit ? this.sendWhole() : this.sendOffer();
    } catch (thrown) {
      this.conclude(transferFailure(thrown));
      return true;
    }
  }

  /** The receiver wants the first `bytes` streamed to it. */
  accepted(receiveId: number, bytes: number): void {
    if (this.stage !== 'offered' || bytes > this.payload.size) throw new Error('it accepts what was not offered');
    this.stage = 'streaming';
    this.receiveId = receiveId;
    this.end = bytes;
    this.releaseExposure();
    this.link.channel.shared.counters.pipelined.value++;
    this.link.channel.streams.add(this);
  }

  taken(): void {
    this.link.channel.shared.counters.rdma.value++;
    try {
      this.payload.checkIntact();
    } catch (thrown) {
      return this.conclude(transferFailure(thrown));
    }
    this.conclude(null);
  }

  declined(isFreed: boolean): void {
    if (this.withdrawal !== null) return this.conclude(this.explainDelay(this.withdrawal));
    const { label, namespace } = this.link.peer;
    const message = `${label} ${isFreed ? 'freed the communicator' : 'closed'} without receiving the message`;
    this.conclude(isFreed || namespace.closed ? new RankwireError('CLOSED', message) : peerClosedError(message));
  }

  /** Streams the rest of this turn's share. False if the transport ran out of room first. */
  takeTurn(): boolean {
    if (this.settled) return true;
    const { peer } = this.link;
    try {
      for (const stop = Math.min(this.end, roundUp(this.position + 1, BYTES_PER_TURN)); this.position < stop;) {
        const length = Math.min(peer.maxFragment, this.end - this.position);
        const data = this.prepare(length);
        if (data === null || !peer.trySend(Kind.Data, this.receiveId, 0, 0, data, this.offsetIn(data), length))
          return false;
        this.position += length;
      }
      if (this.position === this.end) this.conclude(null);
    } catch (thrown) {
      peer.send(Kind.Broken, this.receiveId, 0, 0);
      this.conclude(transferFailure(thrown));
    }
    return true;
  }

  cancel(reason: RankwireError): void {
    if (this.stage === 'waiting' && this.payload.device?.deferUntilIdle(() => this.cancel(reason))) return;
    if (this.stage === 'waiting') return this.conclude(reason);
    if (this.stage !== 'offered' || this.withdrawal) return;
    // Only the receiver knows whether the offer has been matched.
    this.withdrawal = reason;
    this.withdrawnAt = Math.round(clock());
    this.link.peer.send(Kind.Withdraw, this.id!, 0, 0);
  }

  conclude(error: RankwireError | null): void {
    'no inline';
    if (this.settled) return;
    const { channel, flow, peer } = this.link;
    if (this.stage === 'waiting') flow.waiting.remove(this);
    if (this.id !== null) channel.sends.delete(this.id);
    if (this.staging) channel.shared.spareStaging.push(this.staging);
    this.releaseExposure();
    peer.underWay--;
    const failure = finishPayload(this.payload, error);
    if (failure) return this.fail(failure);
    channel.sent.add(this.payload.size);
    this.succeed();
  }

  describe(): string {
    return `send of ${this.payload.size} bytes to rank ${this.link.rank}, tag ${this.tag}`;
  }

  waits(): Wait[] {
    return [{ call: 'send', group: this.link.context.group!, peer: this.link.rank, tag: this.tag }];
  }

  private explainDelay(reason: RankwireError): RankwireError {
    const delay = Math.round(clock()) - this.withdrawnAt;
    if (delay < PROMPT_ANSWER_MS) return reason;
    const { code, message, cause } = reason;
    const why = `only ${this.link.peer.label} could say that it had not begun to receive, and it did not answer sooner`;
    return new RankwireError(code, `${message}, and ended ${delay} ms later: ${why}`, cause ? { cause } : undefined);
  }

  private sendWhole(): boolean {
    'no inline';
    const { size } = this.payload;
    const data = this.prepare(size);
    if (data === null || !this.link.tryStart(Kind.Eager, this.tag, 0, data, this.offsetIn(data), size)) return false;
    this.link.channel.shared.counters.eager.value++;
    this.conclude(null);
    return true;
  }

  private sendOffer(): boolean {
    'no inline';
    const { link, payload } = this;
    if (this.id === null && !this.expose()) return false;
    const kind = this.offer === null ? Kind.DirectOffer : Kind.Offer;
    const offer = this.offer ?? encodeDirectOffer(payload.size, this.address);
    if (!link.tryStart(kind, this.tag, this.id!, offer, 0, offer.length)) return false;
    if (this.stage === 'waiting') link.flow.waiting.remove(this);
    this.stage = 'offered';
    return true;
  }

  /** Lets the receiver fetch the data itself, where it can. False until a device has them ready. */
  private expose(): boolean {
    'no inline';
    const { link, payload } = this;
    const { channel, peer } = link;
    const { bytes, size } = payload;
    const { directReader } = peer.endpoint;
    const { shared } = channel;
    const isLong = size >= peer.transport.attributes.rdmaMinimum;
    const id = channel.newId();
    payload.checkIntact();
    if (directReader === undefined || bytes === null || shared.memory.isAllocated(bytes.buffer)) {
      if (isLong && payload.device && !shared.rma().prepare(peer, payload)) return false;
      if (isLong) this.exposure = shared.rma().expose(peer, payload);
      this.offer = encodeSize(size, this.exposure?.descriptor);
    } else if (isLong && size >= directReader.minimum && !canChangeLength(bytes.buffer)) {
      this.address = addressOf(bytes) + payload.offset;
      directReader.lend(id, this.address, size);
    } else this.offer = encodeSize(size);
    this.id = id;
    channel.sends.set(id, this);
    return true;
  }

  /** The array that holds the next `length` bytes: the program's own where they are contiguous. Null until a device has them ready. */
  private prepare(length: number): Uint8Array | null {
    const { payload } = this;
    if (payload.bytes !== null) {
      payload.checkIntact();
      return payload.bytes;
    }
    if (this.stagedAt !== this.position && payload.device?.canRead(this.position, length) === false) return null;
    this.staging ??= this.link.channel.shared.spareStaging.pop() ?? null;
    if (this.staging === null || this.staging.length < length)
      this.staging = new Uint8Array(this.link.peer.maxFragment);
    if (this.stagedAt !== this.position) payload.read(this.position, this.staging, 0, length);
    this.stagedAt = this.position;
    return this.staging;
  }

  private offsetIn(data: Uint8Array): number {
    return data === this.staging ? 0 : this.payload.offset + this.position;
  }

  private releaseExposure(): void {
    if (this.address > 0) this.link.peer.endpoint.directReader?.reclaim(this.id!);
    this.exposure?.release();
    this.exposure = null;
  }
}
