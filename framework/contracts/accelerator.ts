import { defineFramework, type Module } from './component';

/** An allocation as its driver knows it. Host and device addresses are numbers in one address space. */
export interface DriverAllocation {
  readonly address: number;
  readonly length: number;
  /** The driver's buffer id. A later allocation may have the same address, but never the same id. */
  readonly id: number;
  readonly ordinal: number;
  /** The driver moves it between the host and the device on demand. */
  readonly managed: boolean;
}

export type CopyDirection = 'h2d' | 'd2h' | 'd2d';

/** `height` rows of `width` bytes. A pitch, the distance from row to row, is from `width` to the device's `maxPitch`. */
export interface RowCopy {
  readonly to: number;
  readonly toPitch: number;
  readonly from: number;
  readonly fromPitch: number;
  readonly width: number;
  readonly height: number;
}

/** A point in a device's queue. */
export interface Fence {
  /** Blocks until all that was queued before the fence is done, and throws if any of it failed. Called exactly once. */
  wait(): void;
}

/**
 * One device, with one queue of copies that run in order. A copy may return before it starts, and the caller leaves
 * its host memory alone until a later fence has passed; a blocking copy is a copy and then `synchronize`.
 *
 * Arguments are trusted: no size is 0, each range lies within one live allocation, and the two sides do not overlap.
 */
export interface Device {
  /** For people, such as "NVIDIA H100". */
  readonly name: string;
  readonly maxPitch: number;
  /** Zeroed. Throws `RESOURCE_EXHAUSTED` if there is no room, and `UNAVAILABLE` if it has no managed memory to give. */
  allocate(bytes: number, managed: boolean): DriverAllocation;
  /** Waits for the queue first. */
  free(allocation: DriverAllocation): void;
  /** Gives the address of host memory that the device copies at full speed. It lasts until the module closes. */
  allocateStaging(bytes: number): number;
  copy(direction: CopyDirection, to: number, from: number, bytes: number): void;
  /** Writes nothing between the rows. For `d2d`, the two sides are in different allocations. */
  copyRows(direction: CopyDirection, rows: RowCopy): void;
  fence(): Fence;
  /** Waits for the whole queue, and throws if any of it failed. */
  synchronize(): void;
  /** Page-locks host memory that shares no page with other data. Returns what undoes that, or null if refused. */
  pin?(address: number, bytes: number): (() => void) | null;
  /** Called once for an allocation, before a network GPU is first given its address. */
  prepareForRdma?(allocation: DriverAllocation): void;
}

/** Opens synchronously, when a program first asks for device memory. Its allocations are freed before it closes. */
export interface AcceleratorModule extends Module {
  /** The device that new memory goes on. */
  readonly defaultOrdinal: number;
  /** Opens a device on the first call, and gives the same object thereafter. */
  device(ordinal: number): Device;
  /** The live allocation that contains `address`; null for any other address, the host's included. */
  identify(address: number): DriverAllocation | null;
}

export const ACCELERATOR_FRAMEWORK = defineFramework<AcceleratorModule>({
  name: 'accelerator',
  description: 'Allocates, identifies and copies device memory',
});
