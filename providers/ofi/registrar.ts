import { randomBytes } from 'node:crypto';
import type { MemoryRegion } from '../../framework/contracts/memory';
import { Access } from '../../framework/contracts/mrcache';
import type { Registration, RemoteRegion, TransportRegistrar } from '../../framework/contracts/transport';
import { isShortage, messageOf, RankwireError } from '../../framework/errors';
import type { Logger } from '../../framework/logger';
import { Block, type NativeFunction } from '../../framework/platform';
import { isSafeToHideFromChild, needsForkProtection } from '../base/fork';
import { FI, LAYOUT, SIZE_OF, STRUCT_ROOM } from './abi';
import { inCudaContext } from './cuda-context';
import type { Fabric } from './fabric';
import { method, structAt } from './library';
import { isOverLibibverbs } from './offer';

export interface OfiRegistration extends Registration {
  readonly region: number;
  readonly descriptor: number;
}

export interface OfiRemoteRegion extends RemoteRegion {
  readonly remoteKey: bigint;
  readonly remoteAddress: number;
}

type Range = Pick<MemoryRegion, 'address' | 'length' | 'device'>;

const { fi_mr_attr: ATTR, fid_mr: MR, iovec: IOVEC } = LAYOUT;
/** A key is the provider's key, then the address that the provider counts from. */
const [ORIGIN_OFFSET, KEY_BYTES] = [8, 16];
/** With short keys, a random one may be taken. */
const KEY_ATTEMPTS = 64;

function accessFlags(access: number): bigint {
  let flags = FI.SEND | FI.WRITE;
  if (access !== Access.LocalRead && access !== Access.RemoteRead) flags |= FI.RECV | FI.READ;
  if (access & (Access.RemoteRead | Access.RemoteAtomic)) flags |= FI.REMOTE_READ;
  if (access & (Access.RemoteWrite | Access.RemoteAtomic)) flags |= FI.REMOTE_WRITE;
  return flags;
}

export function attachRegion(key: Uint8Array, address: number): OfiRemoteRegion {
  const view = new DataView(key.buffer, key.byteOffset, key.length);
  const origin = key.length === KEY_BYTES ? view.getFloat64(ORIGIN_OFFSET, true) : NaN;
  if (!(Number.isInteger(origin) && origin >= 0 && origin <= address)) {
    throw new RankwireError('INVALID_ARGUMENT', 'transport ofi: a memory key is malformed');
  }
  return { remoteKey: view.getBigInt64(0, true), remoteAddress: address - origin };
}

/** Registers memory in whichever way the provider's `mr_mode` demands. */
export class OfiRegistrar implements TransportRegistrar<OfiRegistration> {
  /** Whether local buffers need a descriptor. */
  readonly registersLocally: boolean;
  private readonly isForkProtected: boolean;
  private readonly registerRegion: NativeFunction;
  private readonly attributes = Block.allocate(STRUCT_ROOM);
  private readonly range = Block.allocate(SIZE_OF.iovec);
  private readonly result = Block.allocate(8);
  private readonly usableDevices = new Map<number, boolean>();

  constructor(
    private readonly fabric: Fabric,
    private readonly log: Logger,
  ) {
    const { mrMode, capabilities } = fabric.offer;
    this.isForkProtected = isOverLibibverbs(fabric.offer) && needsForkProtection(fabric.library);
    // Given no descriptor, a provider would register whatever pages the buffer lies on.
    this.registersLocally = (mrMode & FI.MR_LOCAL) !== 0 || (capabilities & FI.HMEM) !== 0n || this.isForkProtected;
    this.registerRegion = method(fabric.domain, LAYOUT.fid_domain.mr, LAYOUT.fi_ops_mr.regattr, 'int', 4);
    this.attributes.setSize(ATTR.mr_iov, this.range.address);
    this.attributes.setSize(ATTR.iov_count, 1);
  }

  /** A provider offers FI_HMEM even in a library built without CUDA, so each device is tried once. */
  accepts(region: MemoryRegion): boolean {
    const { device } = region;
    if (!device) return !this.isForkProtected || isSafeToHideFromChild(region);
    if (device.accelerator !== 'cuda' || !(this.fabric.offer.capabilities & FI.HMEM)) return false;
    if (!this.usableDevices.has(device.ordinal)) this.tryDevice(device.ordinal, region);
    return this.usableDevices.get(device.ordinal) === true;
  }

  register(range: Range, access: number): OfiRegistration {
    const { device } = range;
    return device ? inCudaContext(device.ordinal, () => this.enable(range, access)) : this.enable(range, access);
  }

  deregister({ region }: OfiRegistration): void {
    if (this.fabric.regions.delete(region)) this.fabric.objects.close(region);
  }

  private tryDevice(ordinal: number, region: MemoryRegion): void {
    try {
      this.deregister(this.register(region, Access.LocalRead));
      this.usableDevices.set(ordinal, true);
    } catch (thrown) {
      const problem = `libfabric cannot register memory of CUDA device ${ordinal}, so it is staged through the host (${messageOf(thrown)})`;
      if (isShortage(thrown)) return this.log.info(problem);
      this.usableDevices.set(ordinal, false);
      this.log.warn(`${problem}; transport_ofi_device_memory=off stages without trying`);
    }
  }

  private enable(range: Range, access: number): OfiRegistration {
    const { fabric } = this;
    const { mrMode } = fabric.offer;
    const region = this.open(range, access);
    try {
      if (mrMode & FI.MR_ENDPOINT) {
        fabric.check(fabric.objects.bind(region, fabric.endpoint), 'fi_mr_bind');
        fabric.check(fabric.objects.control(region, FI.ENABLE), 'fi_mr_enable');
      }
    } catch (error) {
      fabric.objects.close(region);
      throw error;
    }
    fabric.addRegion(region);
    const fields = structAt(region, MR.key);
    const key = Buffer.alloc(KEY_BYTES);
    key.writeBigInt64LE(fields.view.getBigInt64(MR.key, true));
    key.writeDoubleLE(mrMode & FI.MR_VIRT_ADDR ? 0 : range.address, ORIGIN_OFFSET);
    return { key, region, descriptor: fields.getSize(MR.mem_desc) };
  }

  private open({ address, length, device }: Range, access: number): number {
    const { fabric, attributes } = this;
    const { mrMode, keyBytes } = fabric.offer;
    this.range.setSize(IOVEC.iov_base, address);
    this.range.setSize(IOVEC.iov_len, length);
    attributes.view.setBigUint64(ATTR.access, accessFlags(access), true);
    attributes.view.setInt32(ATTR.iface, device ? FI.HMEM_CUDA : 0, true);
    attributes.view.setInt32(ATTR.device, device?.ordinal ?? 0, true);
    let result = -FI.ENOKEY;
    for (let attempt = 0; result === -FI.ENOKEY && attempt < KEY_ATTEMPTS; attempt++) {
      // Whoever guesses a key reaches the memory.
      if (!(mrMode & FI.MR_PROV_KEY)) attributes.bytes.set(randomBytes(Math.min(keyBytes, 8)), ATTR.requested_key);
      result = this.registerRegion(fabric.domain, attributes.address, 0, this.result.address);
    }
    fabric.check(result === -FI.ENOKEY ? -FI.ENOSPC : result, `registering ${length} bytes`);
    return this.result.getSize(0);
  }
}
