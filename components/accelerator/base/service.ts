import { checkBoolean, checkInteger, checkOptions, invalidArgument } from '../../../framework/arguments';
import {
  ACCELERATOR_FRAMEWORK,
  type AcceleratorModule,
  type DriverAllocation,
} from '../../../framework/contracts/accelerator';
import { defineService, type ComponentContext, type Resolved } from '../../../framework/contracts/component';
import type { DeviceBuffer } from '../../../framework/contracts/memory';
import type { Counter } from '../../../framework/counters';
import { isShortage, messageOf, RankwireError } from '../../../framework/errors';
import {
  ACCELERATORS,
  DeviceAllocation,
  DeviceView,
  Lease,
  usedAfterFree,
  type Accelerators,
  type DeviceOptions,
  type DeviceRange,
  type OpenAccelerator,
} from '../../../framework/memory/device-buffer';
import { MEMORY, type Memory } from '../../../framework/memory/memory';
import { ballastOf } from '../../../framework/platform/mapping';
import { Condition } from '../../../framework/progress/condition';
import { clock } from '../../../framework/progress/event-loop';
import { PROGRESS } from '../../../framework/progress/progress';
import { REGISTRY, type Registry } from '../../../framework/registry/registry';

const needs = { registry: REGISTRY, memory: MEMORY };

/** How long an allocation that finds no room waits for peers to close what was freed. */
const FREEING_MS = 1000;

const keyOf = (accelerator: OpenAccelerator, { id }: DriverAllocation) => `${accelerator.name}:${id}`;

/** Owns a runtime's device buffers. It opens no accelerator, and so loads no driver, until one is asked for. */
class AcceleratorService implements Accelerators {
  private readonly registry: Registry;
  private readonly memory: Memory;
  private readonly allocatedBytes: Counter;
  private readonly allocations = new Map<string, DeviceAllocation>();
  /** Freed, but still open in a peer. */
  private readonly freeing = new Set<DeviceAllocation>();
  private readonly used = new Set<AcceleratorModule>();
  private readonly closingListeners: (() => void)[] = [];
  /** The garbage collector cannot see device memory, and would otherwise find no reason to run for it. */
  private readonly ballast = new WeakMap<Lease, object>();
  private readonly collected = new FinalizationRegistry<DeviceAllocation>((allocation) => this.collect(allocation));

  constructor(private readonly context: ComponentContext & Resolved<typeof needs>) {
    this.registry = context.registry;
    this.memory = context.memory;
    this.allocatedBytes = context.counters.counter('device_bytes');
  }

  allocate(bytes: number, options?: DeviceOptions): DeviceBuffer {
    checkInteger('bytes', bytes);
    const { accelerator: name, managed = false } = checkOptions(options);
    if (name !== undefined && typeof name !== 'string') throw invalidArgument('accelerator', 'a name', name);
    checkBoolean('managed', managed);
    const accelerator = this.open(name);
    const ordinal = accelerator.module.defaultOrdinal;
    const attempt = () => {
      // No driver allocates 0 bytes.
      const { lease, address } = this.allocateOn(accelerator, ordinal, Math.max(bytes, 1), managed);
      this.ballast.set(lease, ballastOf(lease.allocation.driver.length));
      return new DeviceView(lease, address, bytes);
    };
    try {
      return attempt();
    } catch (thrown) {
      if (!isShortage(thrown) || this.freeing.size === 0) throw thrown;
      this.waitForFreeing();
      return attempt();
    }
  }

  allocateOn(accelerator: OpenAccelerator, ordinal: number, bytes: number, managed = false): DeviceRange {
    const driver = accelerator.module.device(ordinal).allocate(bytes, managed);
    this.allocatedBytes.value += driver.length;
    return { lease: this.lease(this.add(accelerator, driver, false), true), address: driver.address };
  }

  wrap(pointer: bigint | number, bytes: number): DeviceBuffer {
    const address = checkInteger('pointer', typeof pointer === 'bigint' ? Number(pointer) : pointer, 1);
    checkInteger('bytes', bytes);
    const allocation = this.find(address, bytes, [this.open()]) ?? this.find(address, bytes, this.openAll());
    if (!allocation) throw invalidArgument('pointer', 'an address in device memory that an accelerator knows', pointer);
    return new DeviceView(this.lease(allocation, false), address, bytes);
  }

  /** Checks a caller's buffer; null if it is no device buffer. A foreign one costs a question to its driver. */
  rangeOf(argument: string, data: unknown): DeviceRange | null {
    const range = this.ownRangeOf(argument, data);
    if (range === null) return null;
    const { allocation } = range.lease;
    if (range.lease.live && allocation.foreign) {
      const { address, id } = allocation.driver;
      if (allocation.accelerator.module.identify(address)?.id !== id) this.remove(allocation);
    }
    if (!range.lease.live) throw usedAfterFree(argument);
    return range;
  }

  /** Freeing twice is harmless. Returns false if `data` is no device buffer. */
  free(data: unknown): boolean {
    const lease = this.ownRangeOf('data', data)?.lease;
    if (lease) this.release(lease);
    return lease !== undefined;
  }

  release(lease: Lease): void {
    if (!lease.live) return;
    const { allocation } = lease;
    const last = lease.owning || allocation.leases === 1;
    if (last && allocation.exposures > 0) {
      throw new RankwireError(
        'INVALID_ARGUMENT',
        'cannot free device memory that an open window or a pending operation is using',
      );
    }
    this.collected.unregister(lease);
    this.ballast.delete(lease);
    lease.ended = true;
    allocation.leases--;
    if (last) this.remove(allocation);
    // Its owner may free it next.
    if (allocation.foreign) allocation.device.synchronize();
  }

  allocationOf(bufferId: number): DeviceAllocation {
    return [...this.allocations.values()].find((allocation) => allocation.bufferId === bufferId)!;
  }

  /** `listener` runs at close, while the devices and their memory are still there. It may run more than once. */
  onClosing(listener: () => void): void {
    this.closingListeners.push(listener);
  }

  private freeAll(): void {
    for (const listener of this.closingListeners) listener();
    for (const allocation of this.allocations.values()) this.removeQuietly(allocation);
  }

  private waitForFreeing(): void {
    const progress = this.context.resolve(PROGRESS);
    const deadline = clock() + FREEING_MS;
    const isOver = () => this.freeing.size === 0 || clock() > deadline;
    progress.waitSync(new Condition('allocDevice', isOver, progress), undefined);
  }

  private open(name?: string): OpenAccelerator {
    return name === undefined
      ? this.registry.openBestSync(ACCELERATOR_FRAMEWORK)
      : this.registry.openNamedSync(ACCELERATOR_FRAMEWORK, name);
  }

  private openAll(): OpenAccelerator[] {
    return this.registry.openAllSync(ACCELERATOR_FRAMEWORK);
  }

  private find(address: number, bytes: number, accelerators: readonly OpenAccelerator[]): DeviceAllocation | null {
    for (const accelerator of accelerators) {
      const driver = accelerator.module.identify(address);
      if (driver === null) continue;
      const room = driver.address + driver.length - address;
      if (bytes > room) {
        throw new RankwireError(
          'OUT_OF_BOUNDS',
          `accelerator ${accelerator.name}: \`bytes\` is ${bytes}, but the allocation ends ${room} bytes after \`pointer\``,
        );
      }
      return this.allocations.get(keyOf(accelerator, driver)) ?? this.add(accelerator, driver, true);
    }
    return null;
  }

  private ownRangeOf(argument: string, data: unknown): DeviceRange | null {
    const range = DeviceView.rangeOf(data);
    if (range === null || !range.lease.live) return range;
    const { allocation } = range.lease;
    if (this.allocations.get(keyOf(allocation.accelerator, allocation.driver)) === allocation) return range;
    throw invalidArgument(argument, "this runtime's device buffer (wrapDevice takes another's pointer)", data);
  }

  private add(accelerator: OpenAccelerator, driver: DriverAllocation, foreign: boolean): DeviceAllocation {
    // Closing goes in reverse order, so this comes before the module's own close.
    if (!this.used.has(accelerator.module)) this.registry.closeLater({ close: () => this.freeAll() });
    this.used.add(accelerator.module);
    const allocation = new DeviceAllocation(accelerator, driver, this.memory.newBufferId(), foreign);
    this.allocations.set(keyOf(accelerator, driver), allocation);
    return allocation;
  }

  private lease(allocation: DeviceAllocation, owning: boolean): Lease {
    const lease = new Lease(allocation, owning);
    allocation.leases++;
    this.collected.register(lease, allocation, lease);
    return lease;
  }

  private collect(allocation: DeviceAllocation): void {
    if (--allocation.leases === 0 && !allocation.gone) this.removeQuietly(allocation);
  }

  /** Registrations and peers' mappings go before the memory does. */
  private remove(allocation: DeviceAllocation): void {
    allocation.gone = true;
    this.allocations.delete(keyOf(allocation.accelerator, allocation.driver));
    this.memory.retire(allocation.bufferId);
    const free = () => {
      this.freeing.delete(allocation);
      if (allocation.foreign) return;
      this.allocatedBytes.value -= allocation.driver.length;
      allocation.device.free(allocation.driver);
    };
    this.freeing.add(allocation);
    if (allocation.closeInPeers) allocation.closeInPeers(free);
    else free();
  }

  private removeQuietly(allocation: DeviceAllocation): void {
    try {
      this.remove(allocation);
    } catch (error) {
      this.context.log.warn(`cannot free a device buffer: ${messageOf(error)}`);
    }
  }
}

export const acceleratorsService = defineService({
  token: ACCELERATORS,
  needs,
  create: (context) => new AcceleratorService(context),
});
