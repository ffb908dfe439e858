import { isMainThread } from 'node:worker_threads';
import { Block, readPointer, type NativeFunction } from '../../framework/platform';
import { blameShortage } from '../base/shortage';
import { FI, LAYOUT } from './abi';
import { method, ObjectCalls, shortageOf, succeeded, type Libfabric } from './library';
import type { ProviderInfo } from './offer';

const { fid_ep: EP, fid_domain: DOMAIN, fi_ops_domain: DOMAIN_OPS, fi_ops_msg: MSG, fi_cq_attr: CQ_ATTR } = LAYOUT;

/** ucx wants this much room for a name, and leaves most of it zero. */
const MAX_NAME_BYTES = 1024;

/** One reliable datagram endpoint, with the objects that it needs. The methods are libfabric's, argument for argument. */
export class Fabric {
  readonly objects = new ObjectCalls();
  /** The open memory regions, which close with the rest. */
  readonly regions = new Set<number>();
  readonly domain: number;
  readonly endpoint: number;
  readonly queue: number;
  /** Readable when the queue needs reading, once `maySleep` has armed it. Null if the provider has no such thing. */
  readonly waitFd: number | null;
  readonly maySleep: () => boolean;
  /** What a peer passes to `insert`. */
  readonly name: Buffer;
  readonly inject: NativeFunction;
  readonly send: NativeFunction;
  readonly receive: NativeFunction;
  readonly readQueue: NativeFunction;
  readonly readError: NativeFunction;
  private readonly fabric: number;
  private readonly addresses: number;
  private readonly insertAddress: NativeFunction;
  private readonly result = Block.allocate(8);
  private readonly argument = Block.allocate(MAX_NAME_BYTES + 1);
  private readonly opened: number[] = [];

  /** Takes over `offer.info`. */
  constructor(
    readonly library: Libfabric,
    readonly offer: ProviderInfo,
    jobSize: number,
  ) {
    const { info } = offer;
    try {
      const attributes = readPointer(info + LAYOUT.fi_info.fabric_attr);
      this.fabric = this.adopt(library.fabric(attributes, this.result.address, 0), 'fi_fabric');
      const openDomain = method(this.fabric, LAYOUT.fid_fabric.ops, LAYOUT.fi_ops_fabric.domain, 'int', 4);
      this.domain = this.adopt(openDomain(this.fabric, info, this.result.address, 0), 'fi_domain');
      this.addresses = this.openAddressVector(jobSize);
      // The fi_trywait of 1.17's net provider never clears the descriptor, but waiting on a set does.
      const waitSet = offer.provider === 'net' ? this.openWaitSet() : 0;
      const waiting = this.openQueue(waitSet ? FI.WAIT_SET : FI.WAIT_FD, waitSet);
      const canWait = waiting === 0;
      // A passing shortage must not leave the runtime polling for good.
      const isFinal = canWait || shortageOf(-waiting, 'fi_cq_open') !== null;
      this.queue = this.adopt(isFinal ? waiting : this.openQueue(FI.WAIT_NONE), 'fi_cq_open');
      this.endpoint = this.adopt(this.openInDomain(DOMAIN_OPS.endpoint, info), 'fi_endpoint');
      this.check(this.objects.bind(this.endpoint, this.addresses), 'fi_ep_bind');
      this.check(this.objects.bind(this.endpoint, this.queue, FI.SEND | FI.RECV), 'fi_ep_bind');
      this.check(this.objects.control(this.endpoint, FI.ENABLE), 'fi_enable');
      const arm = waitSet ? this.armerOfSet(waitSet) : this.armerOfQueue();
      this.waitFd = canWait ? this.readWaitFd(waitSet || this.queue, arm) : null;
      this.maySleep = () => arm() === 0;
      this.name = this.readName();
    } catch (thrown) {
      const error = blameShortage(thrown);
      this.close();
      throw error;
    }
    this.inject = method(this.endpoint, EP.msg, MSG.inject, 'intptr_t', 4);
    this.send = method(this.endpoint, EP.msg, MSG.send, 'intptr_t', 6);
    this.receive = method(this.endpoint, EP.msg, MSG.recv, 'intptr_t', 6);
    this.readQueue = method(this.queue, LAYOUT.fid_cq.ops, LAYOUT.fi_ops_cq.read, 'intptr_t', 3);
    this.readError = method(this.queue, LAYOUT.fid_cq.ops, LAYOUT.fi_ops_cq.readerr, 'intptr_t', 3);
    this.insertAddress = method(this.addresses, LAYOUT.fid_av.ops, LAYOUT.fi_ops_av.insert, 'int', 6);
  }

  check(result: number, call: string): number {
    return succeeded(this.library, result, call);
  }

  /** Returns the `fi_addr_t` of a peer's name. */
  insert(name: Uint8Array): number | bigint {
    // Padded with zeros, so that the provider never reads past a name that is too short.
    const padded = this.blankArgument();
    padded.bytes.set(name);
    const count = this.insertAddress(this.addresses, padded.address, 1, this.result.address, 0, 0);
    try {
      this.check(count === 0 ? -FI.ENODATA : count, 'fi_av_insert');
    } catch (thrown) {
      throw blameShortage(thrown);
    }
    const address = this.result.view.getBigInt64(0, true);
    return Number.isSafeInteger(Number(address)) ? Number(address) : address;
  }

  addRegion(region: number): void {
    this.regions.add(region);
    if (isMainThread) return;
    this.objects.closeWithThread(region);
    this.objects.closeWithThread(this.endpoint);
  }

  /** Afterwards the provider touches no memory of ours. */
  close(): void {
    const [newest, ...older] = this.opened.splice(0).reverse();
    // The endpoint goes first, as its operations use the regions; but one with regions bound to it may refuse to.
    const isRefused = newest !== undefined && this.objects.close(newest) !== 0;
    for (const object of [...this.regions, ...(isRefused ? [newest] : []), ...older]) this.objects.close(object);
    this.regions.clear();
    this.library.freeinfo(this.offer.info);
  }

  private blankArgument(): Block {
    this.argument.bytes.fill(0);
    return this.argument;
  }

  private adopt(result: number, call: string): number {
    this.check(result, call);
    const object = this.result.getSize(0);
    this.opened.push(object);
    this.objects.closeWithThread(object);
    return object;
  }

  private openInDomain(entry: number, attributes: number): number {
    return method(this.domain, DOMAIN.ops, entry, 'int', 4)(this.domain, attributes, this.result.address, 0);
  }

  private openAddressVector(jobSize: number): number {
    const attributes = this.blankArgument();
    attributes.view.setInt32(LAYOUT.fi_av_attr.type, this.offer.avType, true);
    // 0 is the provider's default, which leaves a small job room for peers from outside it.
    attributes.setSize(LAYOUT.fi_av_attr.count, jobSize > 128 ? 2 * jobSize : 0);
    return this.adopt(this.openInDomain(DOMAIN_OPS.av_open, attributes.address), 'fi_av_open');
  }

  private openQueue(waitObject: number, waitSet = 0): number {
    const attributes = this.blankArgument();
    attributes.view.setInt32(CQ_ATTR.format, FI.CQ_FORMAT_MSG, true);
    attributes.view.setInt32(CQ_ATTR.wait_obj, waitObject, true);
    attributes.setSize(CQ_ATTR.wait_set, waitSet);
    return this.openInDomain(DOMAIN_OPS.cq_open, attributes.address);
  }

  private openWaitSet(): number {
    const attributes = this.blankArgument();
    attributes.view.setInt32(LAYOUT.fi_wait_attr.wait_obj, FI.WAIT_FD, true);
    const open = method(this.fabric, LAYOUT.fid_fabric.ops, LAYOUT.fi_ops_fabric.wait_open, 'int', 3);
    return this.adopt(open(this.fabric, attributes.address, this.result.address), 'fi_wait_open');
  }

  private armerOfSet(waitSet: number): () => number {
    const wait = method(waitSet, LAYOUT.fid_wait.ops, LAYOUT.fi_ops_wait.wait, 'int', 2);
    return () => (wait(waitSet, 0) === -FI.ETIMEDOUT ? 0 : -FI.EAGAIN);
  }

  private armerOfQueue(): () => number {
    const tryWait = method(this.fabric, LAYOUT.fid_fabric.ops, LAYOUT.fi_ops_fabric.trywait, 'int', 3);
    const queues = Block.allocate(8);
    queues.setSize(0, this.queue);
    return () => tryWait(this.fabric, queues.address, 1);
  }

  /** A descriptor is of no use if it cannot be armed, as that of ucx cannot. */
  private readWaitFd(waitable: number, arm: () => number): number | null {
    if (this.objects.control(waitable, FI.GETWAIT, this.result.address) !== 0) return null;
    return [0, -FI.EAGAIN].includes(arm()) ? this.result.view.getInt32(0, true) : null;
  }

  private readName(): Buffer {
    const name = this.blankArgument();
    this.result.setSize(0, MAX_NAME_BYTES);
    const getName = method(this.endpoint, EP.cm, LAYOUT.fi_ops_cm.getname, 'int', 3);
    this.check(getName(this.endpoint, name.address, this.result.address), 'fi_getname');
    return Buffer.from(name.bytes.subarray(0, this.result.getSize(0)));
  }
}
