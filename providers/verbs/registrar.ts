import type { MemoryRegion } from '../../framework/contracts/memory';
import { Access } from '../../framework/contracts/mrcache';
import type { Registration, TransportRegistrar } from '../../framework/contracts/transport';
import { readUint32 } from '../../framework/platform';
import { isSafeToHideFromChild } from '../base/fork';
import { IBV, ibv_mr } from './abi';
import { checkPointer, type Verbs } from './library';

export interface VerbsRegistration extends Registration {
  readonly mr: number;
  readonly lkey: number;
}

function accessFlags(access: number): number {
  let flags = 0;
  if (access & (Access.LocalWrite | Access.RemoteWrite | Access.RemoteAtomic)) flags |= IBV.ACCESS_LOCAL_WRITE;
  if (access & Access.RemoteRead) flags |= IBV.ACCESS_REMOTE_READ;
  if (access & Access.RemoteWrite) flags |= IBV.ACCESS_REMOTE_WRITE;
  if (access & Access.RemoteAtomic) flags |= IBV.ACCESS_REMOTE_ATOMIC;
  return flags;
}

export class VerbsRegistrar implements TransportRegistrar<VerbsRegistration> {
  private readonly live = new Set<VerbsRegistration>();

  constructor(
    private readonly verbs: Verbs,
    private readonly pd: number,
    private readonly isForkProtected: boolean,
  ) {}

  accepts(region: MemoryRegion): boolean {
    return !this.isForkProtected || isSafeToHideFromChild(region);
  }

  register({ address, length }: Pick<MemoryRegion, 'address' | 'length'>, access: number): VerbsRegistration {
    const mr = this.verbs.regMr(this.pd, address, length, accessFlags(access));
    checkPointer(mr, `ibv_reg_mr of ${length} bytes`);
    const key = new Uint8Array(Uint32Array.of(readUint32(mr + ibv_mr.rkey)).buffer);
    const registration = { mr, lkey: readUint32(mr + ibv_mr.lkey), key };
    this.live.add(registration);
    return registration;
  }

  deregister(registration: VerbsRegistration): void {
    if (this.live.delete(registration)) this.verbs.deregMr(registration.mr);
  }

  /** Deregisters everything. A later `deregister` does nothing. */
  close(): void {
    for (const registration of this.live) this.deregister(registration);
  }
}
