import { Access } from '../../framework/contracts/mrcache';
import type {
  AtomicRequest,
  Registration,
  RemoteAccess,
  RemoteRegion,
  Transfer,
} from '../../framework/contracts/transport';
import { copyBytes } from '../../framework/memory/bytes';
import { Block } from '../../framework/platform';
import { GNI, gni_post_descriptor_t as descriptor } from './abi';
import type { UgniRegistrar } from './registrar';

/** Each descriptor is followed by a word for the result of an atomic. */
const STRIDE = descriptor.sizeof + 8;

const ATOMIC_COMMANDS = {
  4: { fetchAdd: GNI.FMA_ATOMIC2_FIADD_S, swap: GNI.FMA_ATOMIC2_FSWAP_S, compareSwap: GNI.FMA_ATOMIC2_FCSWAP_S },
  8: { fetchAdd: GNI.FMA_ATOMIC_FADD, swap: GNI.FMA_ATOMIC_FAX, compareSwap: GNI.FMA_ATOMIC_CSWAP },
};

export interface UgniRegion extends RemoteRegion {
  readonly address: number;
  readonly handle: Uint8Array;
}

/** A send or a post that is under way. The library uses its memory until its event has been taken. */
export class Transaction {
  endpoint: { onCompleted(transaction: Transaction, failure: string | null): void } | null = null;
  request: RemoteAccess | null = null;
  /** The address of its descriptor. */
  readonly address: number;
  private readonly at: number;
  private atomic: AtomicRequest | null = null;
  private staging: Block | null = null;

  constructor(
    readonly id: number,
    private readonly table: Block,
    private readonly tableRegistration: Registration,
    private readonly cq: number,
  ) {
    this.at = id * STRIDE;
    this.address = table.address + this.at;
  }

  /** Room for a short message, which the library may have to send again. */
  message(capacity: number): Block {
    return (this.staging ??= Block.allocate(capacity));
  }

  describeTransfer(type: number, transfer: Transfer): void {
    this.describe(type, transfer, transfer.localAddress, transfer.length, transfer.registration);
  }

  describeAtomic(atomic: AtomicRequest): void {
    const { view } = this.table;
    const command = ATOMIC_COMMANDS[atomic.width][atomic.operation];
    this.describe(GNI.POST_AMO, atomic, this.address + descriptor.sizeof, atomic.width, this.tableRegistration);
    this.atomic = atomic;
    // Gemini has no swap, but "and with 0, then xor" is one.
    const first =
      atomic.operation === 'compareSwap' ? atomic.expected : command === GNI.FMA_ATOMIC_FAX ? 0n : atomic.operand;
    view.setInt32(this.at + descriptor.amo_cmd, command, true);
    view.setBigUint64(this.at + descriptor.first_operand, first, true);
    view.setBigUint64(this.at + descriptor.second_operand, atomic.operand, true);
  }

  /** Hands an atomic its result, and lets go of the request. */
  finish(): void {
    if (this.atomic !== null) this.atomic.previous = this.table.view.getBigUint64(this.at + descriptor.sizeof, true);
    this.endpoint = this.request = this.atomic = null;
  }

  private describe(
    type: number,
    request: RemoteAccess,
    local: number,
    length: number,
    registration: Registration | null,
  ) {
    const { table, at } = this;
    const { address, handle } = request.remote as UgniRegion;
    this.request = request;
    table.bytes.fill(0, at, at + STRIDE);
    table.view.setInt32(at + descriptor.type, type, true);
    // The global event comes when the target's memory holds the data.
    table.view.setUint16(at + descriptor.cq_mode, GNI.CQMODE_GLOBAL_EVENT, true);
    table.setSize(at + descriptor.src_cq_hndl, this.cq);
    table.setSize(at + descriptor.length, length);
    table.setSize(at + descriptor.local_addr, local);
    table.setSize(at + descriptor.remote_addr, address + request.remoteOffset);
    copyBytes(table.bytes, at + descriptor.remote_mem_hndl, handle, 0, handle.length);
    if (registration !== null)
      copyBytes(table.bytes, at + descriptor.local_mem_hndl, registration.key, 0, handle.length);
  }
}

/** As many transactions as the queue of local events has entries, so that it cannot overrun. */
export class Transactions {
  readonly all: readonly Transaction[];
  private readonly free: Transaction[];

  constructor(registrar: UgniRegistrar, cq: number, count: number) {
    const table = Block.allocatePages(count * STRIDE);
    const { length } = table.bytes;
    const registration = registrar.register({ address: table.address, length }, Access.LocalWrite);
    this.all = Array.from({ length: count }, (_, id) => new Transaction(id, table, registration, cq));
    this.free = this.all.toReversed();
  }

  get isIdle(): boolean {
    return this.free.length === this.all.length;
  }

  take(): Transaction | undefined {
    return this.free.pop();
  }

  giveBack(transaction: Transaction): void {
    transaction.finish();
    this.free.push(transaction);
  }

  atDescriptor(address: number): Transaction | undefined {
    return this.all[(address - this.all[0].address) / STRIDE];
  }
}
