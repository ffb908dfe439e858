import {
  HEADER_BYTES,
  HEADER_WORDS,
  type AtomicRequest,
  type RemoteAccess,
  type RemoteRegion,
  type Transfer,
  type TransportPeer,
} from '../../framework/contracts/transport';
import { RankwireError } from '../../framework/errors';
import { copyBytes } from '../../framework/memory/bytes';
import { checkRecord, integerIn, type FieldGuards } from '../../framework/peers/guards';
import { errnoName } from '../../framework/platform';
import { ConnectedEndpoint, type ConnectedEndpoints } from '../base/lifeline';
import { IBV } from './abi';
import type { FragmentBuffer } from './buffers';
import type { Device } from './device';
import type { PortAddress } from './port-address';
import { QueuePair, type QueuePairAddress } from './queue-pair';
import type { VerbsRegistration } from './registrar';

/** Of inline sends, which hold no buffer, only one in so many asks for a completion. */
const SIGNAL_INTERVAL = 16;
const { SEND_INLINE, SEND_SIGNALED, WR_SEND_WITH_IMM } = IBV;

/** What an endpoint needs of its module. */
export interface EndpointOwner {
  readonly device: Device;
  readonly endpoints: ConnectedEndpoints;
  readonly byQueuePair: Map<number, VerbsEndpoint>;
  drain(): void;
}

interface Offer extends QueuePairAddress {
  readonly credits: number;
}

const isUint24 = integerIn(0, 2 ** 24 - 1);
const OFFER: FieldGuards<Offer> = {
  number: isUint24,
  firstPacket: isUint24,
  reads: integerIn(0, 255),
  credits: integerIn(1, 2 ** 16),
};
const KEY_BYTES = 4;

interface VerbsRegion extends RemoteRegion {
  readonly address: number;
  readonly rkey: number;
}

/** A place in the send queue. A request with a buffer is an atomic. */
interface Posted {
  request: RemoteAccess | null;
  buffer: FragmentBuffer | null;
  compared: bigint;
}

/**
 * One queue pair. A fragment costs a credit, which stands for room in the peer's receive queue. Credits come back as
 * the immediate data of fragments, or of an empty send once half of them are owed.
 */
export class VerbsEndpoint extends ConnectedEndpoint<Offer> {
  queuePair: QueuePair | null = null;
  private readonly device: Device;
  private readonly header = new Int32Array(HEADER_WORDS);
  /** A ring, whose indices are the requests' ids. */
  private readonly posted: Posted[];
  private oldest = 0;
  private outstanding = 0;
  private unsignalled = 0;
  private credits = 0;
  private creditsGranted = 0;
  private creditsOwed = 0;

  constructor(
    peer: TransportPeer,
    private readonly remotePort: PortAddress,
    private readonly owner: EndpointOwner,
  ) {
    super(peer, owner.endpoints);
    this.device = owner.device;
    this.posted = Array.from({ length: this.device.depth }, () => ({ request: null, buffer: null, compared: 0n }));
  }

  send(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean {
    if (this.credits === 0 || !this.hasRoom()) return false;
    const { request, pool, inline } = this.device;
    const isInline = HEADER_BYTES + length <= inline.granted;
    const buffer = isInline ? request.staging : pool.take();
    if (buffer === undefined) return false;
    for (let i = 0; i < HEADER_WORDS; i++) buffer.view.setInt32(4 * i, header[i], true);
    copyBytes(buffer.bytes, HEADER_BYTES, data, offset, length);
    request.setLocal(buffer.address, HEADER_BYTES + length, buffer.lkey);
    this.credits--;
    this.includeCredits();
    if (isInline) this.post(WR_SEND_WITH_IMM, SEND_INLINE, null, null);
    else this.post(WR_SEND_WITH_IMM, SEND_SIGNALED, null, buffer);
    return true;
  }

  /** A completion means that the peer's device has acknowledged all before it. An empty write asks for one. */
  isFlushed(): boolean {
    if (this.unsignalled > 0 && this.hasRoom()) {
      this.device.request.setLocal(0, 0, 0);
      this.device.request.setRemote(0, 0);
      this.post(IBV.WR_RDMA_WRITE, SEND_SIGNALED, null, null);
    }
    return this.outstanding === 0;
  }

  attach(key: Uint8Array, address: number): VerbsRegion {
    if (key.length !== KEY_BYTES) throw new RankwireError('INVALID_ARGUMENT', 'verbs: a memory key is malformed');
    return { address, rkey: new DataView(key.buffer, key.byteOffset, key.length).getUint32(0, true) };
  }

  put(transfer: Transfer): boolean {
    return this.transfer(IBV.WR_RDMA_WRITE, transfer);
  }

  get(transfer: Transfer): boolean {
    return this.transfer(IBV.WR_RDMA_READ, transfer);
  }

  atomic(request: AtomicRequest): boolean {
    const result = this.hasRoom() ? this.device.pool.take() : undefined;
    if (result === undefined) return false;
    this.postAtomic(request, result, request.operation === 'compareSwap' ? request.expected : 0n);
    return true;
  }

  onReceived({ bytes, view }: FragmentBuffer, length: number, credits: number): void {
    this.credits += credits;
    if (this.credits > this.creditsGranted || (length > 0 && length < HEADER_BYTES)) {
      return this.fail('it sent a malformed packet');
    }
    if (length === 0 || this.isClosed) return;
    const { header } = this;
    for (let i = 0; i < HEADER_WORDS; i++) header[i] = view.getInt32(4 * i, true);
    this.peer.deliver(header, bytes, HEADER_BYTES, length - HEADER_BYTES);
    this.creditsOwed++;
    this.returnCredits();
  }

  /** Requests complete in order, so this one's completion stands for the unsignalled ones before it. */
  onCompleted(id: number): void {
    const { posted } = this;
    this.outstanding -= ((id - this.oldest + posted.length) % posted.length) + 1;
    this.oldest = (id + 1) % posted.length;
    const entry = posted[id];
    const { request, buffer } = entry;
    entry.request = entry.buffer = null;
    if (request !== null && buffer !== null) return this.onAtomicDone(request as AtomicRequest, buffer, entry.compared);
    if (buffer !== null) this.device.pool.giveBack(buffer);
    this.returnCredits();
    request?.complete(null);
  }

  protected makeOffer(): Offer {
    const { completions, depth, inline, credits } = this.device;
    completions.reserve(depth);
    try {
      this.queuePair = new QueuePair(this.device, inline.asked);
    } catch (error) {
      completions.unreserve(depth);
      throw error;
    }
    this.owner.byQueuePair.set(this.queuePair.address.number, this);
    return { ...this.queuePair.address, credits };
  }

  protected takeOffer(offer: Offer): void {
    this.queuePair!.connect(this.remotePort, checkRecord(offer, OFFER, 'offer'));
    this.credits = this.creditsGranted = offer.credits;
  }

  /** Also comes between `halt` and `release`, since destroying a queue pair discards its completions' buffers. */
  protected drain(): void {
    this.owner.drain();
  }

  protected halt(): void {
    this.queuePair?.halt();
  }

  protected release(): boolean {
    if (this.queuePair === null) return true;
    this.queuePair.destroy();
    this.owner.byQueuePair.delete(this.queuePair.address.number);
    this.device.completions.unreserve(this.posted.length);
    this.outstanding = 0;
    for (const { request, buffer } of this.posted) {
      if (buffer !== null) this.device.pool.giveBack(buffer);
      if (request !== null) this.abandon(request);
    }
    return true;
  }

  private hasRoom(): boolean {
    return this.isReady && this.outstanding < this.posted.length;
  }

  private transfer(opcode: number, transfer: Transfer): boolean {
    if (!this.hasRoom()) return false;
    const { request } = this.device;
    const registration = transfer.registration as VerbsRegistration | null;
    const remote = transfer.remote as VerbsRegion;
    request.setLocal(transfer.localAddress, transfer.length, registration === null ? 0 : registration.lkey);
    request.setRemote(remote.address + transfer.remoteOffset, remote.rkey);
    this.post(opcode, registration === null ? SEND_SIGNALED | SEND_INLINE : SEND_SIGNALED, transfer, null);
    return true;
  }

  private postAtomic(atomic: AtomicRequest, result: FragmentBuffer, compared: bigint): void {
    const { request } = this.device;
    const { address, rkey } = atomic.remote as VerbsRegion;
    const isAdd = atomic.operation === 'fetchAdd';
    request.setLocal(result.address, 8, result.lkey);
    request.setAtomic(address + atomic.remoteOffset, rkey, isAdd ? atomic.operand : compared, atomic.operand);
    const opcode = isAdd ? IBV.WR_ATOMIC_FETCH_AND_ADD : IBV.WR_ATOMIC_CMP_AND_SWP;
    this.post(opcode, SEND_SIGNALED, atomic, result).compared = compared;
  }

  /** Verbs has no swap, so that is compare-and-swap until the guess is right. */
  private onAtomicDone(atomic: AtomicRequest, result: FragmentBuffer, compared: bigint): void {
    atomic.previous = result.view.getBigUint64(0, true);
    if (atomic.operation === 'swap' && atomic.previous !== compared) {
      return this.postAtomic(atomic, result, atomic.previous);
    }
    this.device.pool.giveBack(result);
    this.returnCredits();
    atomic.complete(null);
  }

  private includeCredits(): void {
    this.device.request.setImmediate(this.creditsOwed);
    this.creditsOwed = 0;
  }

  /** A peer that has sent is ready to receive, even if its word for that is still on the lifeline. */
  private returnCredits(): void {
    if (2 * this.creditsOwed < this.device.credits || this.outstanding === this.posted.length) return;
    this.device.request.setLocal(0, 0, 0);
    this.includeCredits();
    this.post(WR_SEND_WITH_IMM, 0, null, null);
  }

  /** Posts the device's work request. If that fails, the entry stays until `release`, like any other that failed. */
  private post(opcode: number, flags: number, request: RemoteAccess | null, buffer: FragmentBuffer | null): Posted {
    const { posted } = this;
    const id = (this.oldest + this.outstanding++) % posted.length;
    // A full queue must have a completion coming.
    if (++this.unsignalled === SIGNAL_INTERVAL || this.outstanding === posted.length) flags |= SEND_SIGNALED;
    if (flags & SEND_SIGNALED) this.unsignalled = 0;
    const entry = posted[id];
    entry.request = request;
    entry.buffer = buffer;
    const errno = this.device.request.post(this.queuePair!.qp, id, opcode, flags);
    if (errno !== 0) this.fail(`ibv_post_send failed with ${errnoName(errno)}`);
    return entry;
  }
}
