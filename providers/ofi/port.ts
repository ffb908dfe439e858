import type { Counter, Counters } from '../../framework/counters';
import type { RankwireError } from '../../framework/errors';
import type { Logger } from '../../framework/logger';
import { Block } from '../../framework/platform';
import { FI, LAYOUT, SIZE_OF, STRUCT_ROOM } from './abi';
import type { Fabric } from './fabric';
import { shortageOf } from './library';
import { isNativeTcp, isOverTcp } from './offer';
import { PACKET_OVERHEAD } from './packet';
import { Rdma } from './rdma';
import type { OfiRegistrar } from './registrar';
import { SlotPool, type Failure, type Slot, type SlotOwner } from './slots';
import { WorkMeter } from './work-meter';

const SMALL_SLOT_BYTES = 2048;
const COMPLETIONS_PER_READ = 32;
const { fi_cq_msg_entry: ENTRY, fi_cq_err_entry: ERROR } = LAYOUT;

export interface PortListener {
  /** The slot is read before this returns. */
  onPacket(slot: Slot, length: number): void;
  /** Something failed, and the provider does not say what. */
  onAnonymousError(problem: string): void;
}

export interface Sender {
  /** There was no room, perhaps for a `shortage` that may pass. */
  onRefused(shortage: RankwireError | null): void;
  onFailure(failure: Failure): void;
}

/** What all peers share of the endpoint: its buffers, its posted receives and its completion queue. */
export class Port implements SlotOwner {
  readonly rdma: Rdma | null;
  readonly maxFragment: number;
  /** The largest put that needs no registration, where buffers need one. */
  readonly copiedPutLimit: number;
  readonly small: SlotPool;
  readonly large: SlotPool;
  /** The provider has refused work since this was last cleared. No descriptor tells when it has room again. */
  wasRefused = false;
  /** Counts the calls of `poll`, and wraps. */
  round = 0;
  private readonly slots = new Map<number, Slot>();
  private readonly injectSize: number;
  private readonly injected: Counter;
  private readonly sent: Counter;
  private readonly entries = Block.allocate(COMPLETIONS_PER_READ * SIZE_OF.fi_cq_msg_entry);
  private readonly error = Block.allocate(STRUCT_ROOM);
  private readonly meter: WorkMeter | null;
  private readonly unposted: Slot[];
  private readonly receiveCount: number;
  private lastReceiveResult = 0;

  constructor(
    private readonly fabric: Fabric,
    registrar: OfiRegistrar,
    limits: { readonly maxFragment: number | null; readonly receiveBuffers: number },
    counters: Counters,
    private readonly log: Logger,
    private readonly listener: PortListener,
  ) {
    const { offer } = fabric;
    this.rdma = offer.capabilities & FI.RMA ? new Rdma(fabric) : null;
    const wanted = limits.maxFragment ?? (isNativeTcp(offer) ? 256 : 64) * 1024;
    this.maxFragment = Math.min(wanted, offer.maxMessage - PACKET_OVERHEAD);
    this.injectSize = offer.injectSize;
    this.meter = isOverTcp(offer) ? new WorkMeter() : null;
    const largestPacket = this.maxFragment + PACKET_OVERHEAD;
    this.small = new SlotPool(Math.min(SMALL_SLOT_BYTES, largestPacket), registrar, this.slots);
    this.large = new SlotPool(largestPacket, registrar, this.slots);
    this.copiedPutLimit = Math.min(offer.injectSize, this.small.slotBytes);
    const receives = (this.receiveCount = Math.min(limits.receiveBuffers, offer.receiveDepth));
    this.small.reserve(1);
    this.large.reserve(receives + 1);
    this.unposted = this.large.free.splice(0, receives);
    this.injected = counters.counter('packets_injected');
    this.sent = counters.counter('packets_sent');
  }

  /** Why nothing can arrive, if the provider has refused every receive. */
  get receiveFailure(): Failure | null {
    return this.unposted.length === this.receiveCount ? this.failureOf(-this.lastReceiveResult) : null;
  }

  /** If there is none, the sender is told that it was refused. */
  takeSlot(packetBytes: number, sender: Sender): Slot | null {
    const pool = packetBytes <= this.small.slotBytes ? this.small : this.large;
    const slot = pool.take();
    if (slot === null) sender.onRefused(pool.shortage);
    return slot;
  }

  /** Returns libfabric's result. If the provider keeps the slot, `slot.owner` is set; if not, it is still the caller's. */
  transmit(slot: Slot, length: number, destination: number | bigint, owner: SlotOwner): number {
    const { fabric } = this;
    if (length <= this.injectSize) {
      const result = fabric.inject(fabric.endpoint, slot.address, length, destination);
      if (result === 0) this.injected.value++;
      return result;
    }
    const result = fabric.send(fabric.endpoint, slot.address, length, slot.descriptor, destination, slot.context);
    if (result !== 0) return result;
    slot.owner = owner;
    this.sent.value++;
    return 0;
  }

  /** Receives are posted again only on the next call, by which time a reply is already on its way. */
  poll(): number {
    const { fabric, entries } = this;
    this.round = (this.round + 1) | 0;
    if (this.unposted.length > 0) this.postReceives();
    this.meter?.start();
    const count = fabric.readQueue(fabric.queue, entries.address, COMPLETIONS_PER_READ);
    if (count === -FI.EAVAIL) return this.readError();
    if (count <= 0) return this.meter?.hasWorked() ? 1 : 0;
    for (let at = 0; at < count * SIZE_OF.fi_cq_msg_entry; at += SIZE_OF.fi_cq_msg_entry) {
      const slot = this.slots.get(entries.getSize(at + ENTRY.op_context));
      slot?.owner?.onCompletion(slot, entries.view.getUint32(at + ENTRY.len, true), null);
    }
    return count;
  }

  /** Returns whether all are posted. */
  postReceives(): boolean {
    const { fabric, large, unposted } = this;
    for (; unposted.length > 0; unposted.pop()) {
      const slot = unposted[unposted.length - 1];
      const { address, descriptor, context } = slot;
      const result = fabric.receive(fabric.endpoint, address, large.slotBytes, descriptor, FI.ADDR_UNSPEC, context);
      if (result !== 0) {
        this.lastReceiveResult = result;
        return false;
      }
      slot.owner = this;
    }
    return true;
  }

  onCompletion(slot: Slot, length: number, failure: Failure | null): void {
    // A receive fails when its sender dies in mid-packet, or is a stranger who sent too much.
    if (failure !== null) this.log.debug(`a receive failed: ${failure.problem}`);
    else if (length <= slot.bytes.length) this.listener.onPacket(slot, length);
    slot.owner = null;
    this.unposted.push(slot);
  }

  refused(result: number, sender: Sender): false {
    const failure = result === -FI.EAGAIN ? null : this.failureOf(-result);
    if (failure === null || failure.shortage !== null) {
      this.wasRefused = true;
      sender.onRefused(failure && failure.shortage);
    } else sender.onFailure(failure);
    return false;
  }

  /** For when the endpoint has closed. */
  failRequests(): void {
    for (const slot of this.slots.values()) {
      if (slot.request) slot.owner!.onCompletion(slot, 0, { problem: 'the transport was closed', shortage: null });
    }
  }

  private failureOf(code: number): Failure {
    return { problem: this.fabric.library.strerror(code), shortage: shortageOf(code, 'libfabric') };
  }

  private readError(): number {
    const { fabric, error } = this;
    error.bytes.fill(0);
    if (fabric.readError(fabric.queue, error.address, 0) <= 0) return 0;
    const failure = this.failureOf(Math.abs(error.view.getInt32(ERROR.err, true)));
    const slot = this.slots.get(error.getSize(ERROR.op_context));
    if (slot?.owner) slot.owner.onCompletion(slot, 0, failure);
    else this.listener.onAnonymousError(failure.problem);
    return 1;
  }
}
