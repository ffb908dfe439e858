import type { MemoryRegion } from '../../framework/contracts/memory';
import { Access } from '../../framework/contracts/mrcache';
import type { Registration, TransportRegistrar } from '../../framework/contracts/transport';
import { Block } from '../../framework/platform';
import { GNI, gni_mem_handle_t } from './abi';
import { check, type Gni } from './library';

const ANY_DESCRIPTOR = 0xffffffff;
const WRITING = Access.LocalWrite | Access.RemoteWrite | Access.RemoteAtomic;

/** A key is the memory handle. It reaches whole pages, and tells only reading from writing, not local from remote. */
export class UgniRegistrar implements TransportRegistrar {
  private readonly handle = Block.allocate(gni_mem_handle_t.sizeof);
  private readonly live = new Set<Registration>();

  constructor(
    private readonly gni: Gni,
    private readonly nic: number,
  ) {}

  /** `eventQueue` hears of messages that arrive in the memory. */
  register(
    { address, length }: Pick<MemoryRegion, 'address' | 'length'>,
    access: number,
    eventQueue = 0,
  ): Registration {
    const flags = access & WRITING ? GNI.MEM_READWRITE : GNI.MEM_READ_ONLY;
    const { gni, nic, handle } = this;
    const code = gni.memRegister(nic, address, length, eventQueue, flags, ANY_DESCRIPTOR, handle.address);
    check(code, `GNI_MemRegister of ${length} bytes`);
    const registration = { key: handle.bytes.slice() };
    this.live.add(registration);
    return registration;
  }

  deregister(registration: Registration): void {
    if (!this.live.delete(registration)) return;
    this.handle.bytes.set(registration.key);
    this.gni.memDeregister(this.nic, this.handle.address);
  }

  /** Deregisters everything. A later `deregister` does nothing. */
  close(): void {
    for (const registration of this.live) this.deregister(registration);
  }
}
