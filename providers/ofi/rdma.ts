import type { AtomicRequest, Capability, Transfer } from '../../framework/contracts/transport';
import { copyBytes } from '../../framework/memory/bytes';
import { Block, type NativeFunction } from '../../framework/platform';
import { FI, LAYOUT, SIZE_OF } from './abi';
import type { Fabric } from './fabric';
import { method } from './library';
import type { OfiRegistration, OfiRemoteRegion } from './registrar';
import type { Slot } from './slots';

const { fid_ep: EP, fi_msg_rma: MESSAGE, fi_rma_iov: REMOTE, iovec: IOVEC, fi_ops_atomic: ATOMIC } = LAYOUT;
const PUT_FLAGS = Number(FI.COMPLETION | FI.DELIVERY_COMPLETE);
const OPERATIONS = { fetchAdd: FI.SUM, swap: FI.ATOMIC_WRITE, compareSwap: FI.CSWAP };
/** Where an atomic's values lie in its slot. */
const [OPERAND, EXPECTED, PREVIOUS] = [0, 8, 16];

const viewOf = ({ bytes }: Slot) => new DataView(bytes.buffer, bytes.byteOffset);

export function previousValue(slot: Slot, width: number): bigint {
  return BigInt.asUintN(8 * width, viewOf(slot).getBigUint64(PREVIOUS, true));
}

/** Posts puts, gets and atomics. Each returns libfabric's result. */
export class Rdma {
  readonly capabilities: Capability[] = ['put', 'get'];
  private readonly write: NativeFunction;
  private readonly read: NativeFunction;
  private readonly fetch?: NativeFunction;
  private readonly compare?: NativeFunction;
  private readonly message = Block.allocate(SIZE_OF.fi_msg_rma);
  private readonly local = Block.allocate(SIZE_OF.iovec);
  private readonly descriptor = Block.allocate(8);
  private readonly remote = Block.allocate(SIZE_OF.fi_rma_iov);

  constructor(private readonly fabric: Fabric) {
    const { endpoint, offer } = fabric;
    this.write = method(endpoint, EP.rma, LAYOUT.fi_ops_rma.writemsg, 'intptr_t', 3);
    this.read = method(endpoint, EP.rma, LAYOUT.fi_ops_rma.read, 'intptr_t', 8);
    this.message.setSize(MESSAGE.msg_iov, this.local.address);
    this.message.setSize(MESSAGE.desc, this.descriptor.address);
    this.message.setSize(MESSAGE.iov_count, 1);
    this.message.setSize(MESSAGE.rma_iov, this.remote.address);
    this.message.setSize(MESSAGE.rma_iov_count, 1);
    if (offer.capabilities & FI.HMEM) this.capabilities.push('device');
    if (!(offer.capabilities & FI.ATOMIC)) return;
    this.fetch = method(endpoint, EP.atomic, ATOMIC.readwrite, 'intptr_t', 12);
    this.compare = method(endpoint, EP.atomic, ATOMIC.compwrite, 'intptr_t', 14);
    if (this.hasAtomicsOn(FI.UINT32)) this.capabilities.push('atomic32');
    if (this.hasAtomicsOn(FI.UINT64)) this.capabilities.push('atomic64');
  }

  put(transfer: Transfer, slot: Slot, destination: number | bigint): number {
    const { message, local, remote } = this;
    const { length, localBytes } = transfer;
    const { remoteAddress, remoteKey } = transfer.remote as OfiRemoteRegion;
    const registration = transfer.registration as OfiRegistration | null;
    // Below the threshold, the slot's own registration serves.
    const isCopied = registration === null && localBytes !== null && length <= slot.bytes.length;
    if (isCopied) copyBytes(slot.bytes, 0, localBytes, transfer.localOffset, length);
    local.setSize(IOVEC.iov_base, isCopied ? slot.address : transfer.localAddress);
    local.setSize(IOVEC.iov_len, length);
    this.descriptor.setSize(0, isCopied ? slot.descriptor : (registration?.descriptor ?? 0));
    remote.setSize(REMOTE.addr, remoteAddress + transfer.remoteOffset);
    remote.setSize(REMOTE.len, length);
    remote.view.setBigInt64(REMOTE.key, remoteKey, true);
    message.view.setBigInt64(MESSAGE.addr, BigInt(destination), true);
    message.setSize(MESSAGE.context, slot.context);
    return this.write(this.fabric.endpoint, message.address, PUT_FLAGS);
  }

  get(transfer: Transfer, slot: Slot, source: number | bigint): number {
    const { remoteAddress, remoteKey } = transfer.remote as OfiRemoteRegion;
    const descriptor = (transfer.registration as OfiRegistration | null)?.descriptor ?? 0;
    const { localAddress, length } = transfer;
    const address = remoteAddress + transfer.remoteOffset;
    return this.read(this.fabric.endpoint, localAddress, length, descriptor, source, address, remoteKey, slot.context);
  }

  atomic(request: AtomicRequest, slot: Slot, destination: number | bigint): number {
    const { remoteAddress, remoteKey } = request.remote as OfiRemoteRegion;
    const { address, descriptor, context } = slot;
    const view = viewOf(slot);
    view.setBigUint64(OPERAND, request.operand, true);
    view.setBigUint64(EXPECTED, request.expected, true);
    const type = request.width === 4 ? FI.UINT32 : FI.UINT64;
    const operand = [this.fabric.endpoint, address + OPERAND, 1, descriptor];
    const target = [destination, remoteAddress + request.remoteOffset, remoteKey, type, OPERATIONS[request.operation]];
    return request.operation === 'compareSwap'
      ? this.compare!(...operand, address + EXPECTED, descriptor, address + PREVIOUS, descriptor, ...target, context)
      : this.fetch!(...operand, address + PREVIOUS, descriptor, ...target, context);
  }

  private hasAtomicsOn(type: number): boolean {
    const { endpoint } = this.fabric;
    const count = this.descriptor.address;
    return Object.values(OPERATIONS).every((operation) => {
      const query = operation === FI.CSWAP ? ATOMIC.compwritevalid : ATOMIC.readwritevalid;
      return method(endpoint, EP.atomic, query, 'int', 4)(endpoint, type, operation, count) === 0;
    });
  }
}
