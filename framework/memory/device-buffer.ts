import { checkInteger } from '../arguments';
import type { AcceleratorModule, Device, DriverAllocation } from '../contracts/accelerator';
import type { Token } from '../contracts/component';
import { MemoryKind, type DeviceBuffer, type MemoryRegion } from '../contracts/memory';
import { RankwireError } from '../errors';

export interface OpenAccelerator {
  readonly name: string;
  readonly module: AcceleratorModule;
}

/** One of a driver's allocations, as a runtime knows it. Every buffer within it has the same `bufferId`. */
export class DeviceAllocation {
  readonly device: Device;
  readonly kind: number;
  leases = 0;
  /** How many operations and windows have given its address to a network card or a peer. */
  exposures = 0;
  gone = false;
  /** Set once a peer may have opened the memory. It has the peers close it, and calls `free` when they have. */
  closeInPeers: ((free: () => void) => void) | null = null;
  private preparedForRdma = false;

  constructor(
    readonly accelerator: OpenAccelerator,
    readonly driver: DriverAllocation,
    readonly bufferId: number,
    /** Another library allocated it, and may free it unannounced. */
    readonly foreign: boolean,
  ) {
    this.device = accelerator.module.device(driver.ordinal);
    this.kind = driver.managed ? MemoryKind.Managed : MemoryKind.Device;
  }

  /** Describes a range for a network card. */
  describe(address: number, length: number): MemoryRegion {
    const { driver, device } = this;
    if (!this.preparedForRdma) device.prepareForRdma?.(driver);
    this.preparedForRdma = true;
    return {
      kind: this.kind,
      address,
      length,
      bufferId: this.bufferId,
      allocationAddress: driver.address,
      allocationLength: driver.length,
      heapOffset: -1,
      device: { accelerator: this.accelerator.name, ordinal: driver.ordinal },
    };
  }
}

/** The claim that one `allocDevice` or `wrapDevice` call has on an allocation. Subarrays share it. */
export class Lease {
  ended = false;

  constructor(
    readonly allocation: DeviceAllocation,
    /** From `allocDevice`, so freeing it frees the memory under any wrapper too. */
    readonly owning: boolean,
  ) {}

  get live(): boolean {
    return !this.ended && !this.allocation.gone;
  }
}

export interface DeviceRange {
  readonly lease: Lease;
  readonly address: number;
}

/** What a program holds. Frozen, since its length is all that keeps a copy within the allocation. */
export class DeviceView implements DeviceBuffer {
  readonly accelerator: string;
  readonly managed: boolean;
  readonly #range: DeviceRange;

  constructor(
    lease: Lease,
    address: number,
    readonly byteLength: number,
  ) {
    this.accelerator = lease.allocation.accelerator.name;
    this.managed = lease.allocation.driver.managed;
    this.#range = { lease, address };
    Object.freeze(this);
  }

  /** Null for anything but a device buffer. */
  static rangeOf(value: unknown): DeviceRange | null {
    return typeof value === 'object' && value !== null && #range in value ? value.#range : null;
  }

  get pointer(): bigint {
    return BigInt(this.#liveRange().address);
  }

  subarray(begin = 0, end = this.byteLength): DeviceBuffer {
    const { lease, address } = this.#liveRange();
    checkInteger('begin', begin, 0, this.byteLength);
    checkInteger('end', end, begin, this.byteLength);
    return new DeviceView(lease, address + begin, end - begin);
  }

  after(stream: bigint | number): DeviceBuffer {
    const { device } = this.#liveRange().lease.allocation;
    const handle = checkInteger('stream', typeof stream === 'bigint' ? Number(stream) : stream);
    if (!device.waitForStream) {
      throw new RankwireError('UNAVAILABLE', `accelerator ${this.accelerator} cannot wait for a program's stream`);
    }
    device.waitForStream(handle);
    return this;
  }

  #liveRange(): DeviceRange {
    if (!this.#range.lease.live) throw usedAfterFree('this');
    return this.#range;
  }
}

export function usedAfterFree(argument: string): RankwireError {
  return new RankwireError('INVALID_ARGUMENT', `\`${argument}\` is a device buffer whose memory has been freed`);
}

export interface DeviceOptions {
  /** The accelerator component to use. Without it, the usable one of highest priority. */
  readonly accelerator?: string;
  /** Memory that the driver moves between the host and the device on demand. */
  readonly managed?: boolean;
}

/** Owns a runtime's device buffers. */
export interface Accelerators {
  allocate(bytes: number, options?: DeviceOptions): DeviceBuffer;
  wrap(pointer: bigint | number, bytes: number): DeviceBuffer;
  /** Null if `data` is no device buffer. Errors name it `argument`. */
  rangeOf(argument: string, data: unknown): DeviceRange | null;
  /** False if `data` is no device buffer. */
  free(data: unknown): boolean;
  /** For the library's own use. It lasts until `release`, or until nothing refers to the range. */
  allocateOn(accelerator: OpenAccelerator, ordinal: number, bytes: number): DeviceRange;
  release(lease: Lease): void;
  /** The live allocation that a region's `bufferId` names. */
  allocationOf(bufferId: number): DeviceAllocation;
  /** `listener` runs before the buffers are freed and the accelerators closed. */
  onClosing(listener: () => void): void;
}

export const ACCELERATORS: Token<Accelerators> = 'accelerators';
