import type { ElementKind, Shape } from '../datatype';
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
  /** Whether `wait` would return or throw at once. It never blocks. Without it, promise calls block in `wait`. */
  isDone?(): boolean;
}

/** The bytes from `position` up to `position + length` of the packed stream of a row of items, `extent` bytes apart. */
export interface LayoutCopy {
  /** Whether they go to `packed`, or come from there. A layout that is written to lists no byte twice. */
  readonly packing: boolean;
  readonly shape: Shape;
  readonly extent: number;
  /** The device address of the first item's origin. */
  readonly origin: number;
  readonly position: number;
  /** The device address that corresponds to `position`. */
  readonly packed: number;
  readonly length: number;
}

export type DeviceOperator = 'sum' | 'product' | 'min' | 'max' | 'and' | 'or' | 'xor';

/** Over `length` bytes, at device addresses that are aligned for the element. The target may be one of the operands. */
export interface Reduction {
  readonly operator: DeviceOperator;
  readonly element: ElementKind;
  readonly target: number;
  readonly left: number;
  readonly right: number;
  readonly length: number;
}

/** Both are queued as copies are. Each is compared with the host's result on first use, and left unused if it differs. */
export interface DeviceKernels {
  /** Touches nothing in the layout's gaps. */
  copyLayout(copy: LayoutCopy): void;
  reduce(reduction: Reduction): void;
}

/** Lets the processes of one host reach each other's device memory. `export` and `open` throw where that cannot work. */
export interface DeviceIpc {
  /** A handle of at most 128 bytes. The allocation is not freed while a peer has it open. */
  export(allocation: DriverAllocation): Uint8Array;
  /** Gives an address of the allocation's first byte, which this device's copies and kernels can use. */
  open(handle: Uint8Array): number;
  /** Once for each `open`, when nothing in the queue uses the memory. */
  close(address: number): void;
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
  /** Called once for an allocation, before a network adapter is first given its address. */
  prepareForRdma?(allocation: DriverAllocation): void;
  /** Makes what is queued from now on wait for the work that is now in a program's stream. It does not block. */
  waitForStream?(stream: number): void;
  /** Called once, when a kernel is first wanted. */
  openKernels?(): DeviceKernels;
  readonly ipc?: DeviceIpc;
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
