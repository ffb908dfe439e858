import type { Datatype, ElementKind, Layout, Shape } from '../datatype';
import type { DeviceAllocation, DeviceRange } from '../memory/device-buffer';
import type { DeviceOperator } from './accelerator';
import type { Reducer } from './collectives';
import { defineFramework, type Module, type Token } from './component';
import type { Data, DeviceWork, Payload } from './memory';

export type { Layout };

/**
 * Moves bytes between host memory and the packed stream of a row of items. The first item's origin is `data[origin]`,
 * and the stream's bytes from `position` up to `position + length` correspond to `packed` from `packedAt` on.
 * The range may start and end at any byte. The caller has checked every bound, and `length` is never 0.
 * A kernel preserves bits at any alignment, writes nothing outside the range, and keeps no array alive.
 */
export interface Kernel {
  pack(data: Uint8Array, origin: number, position: number, packed: Uint8Array, packedAt: number, length: number): void;
  unpack(
    data: Uint8Array,
    origin: number,
    position: number,
    packed: Uint8Array,
    packedAt: number,
    length: number,
  ): void;
}

/** What a `typerep` component opens. It never sees contiguous data, device memory or an unchecked argument. */
export interface TyperepModule extends Module {
  /** For items of `shape` whose origins are `extent` bytes apart. Called once for a datatype, on its first use. */
  prepare(shape: Shape, extent: number): Kernel;
}

export const TYPEREP_FRAMEWORK = defineFramework<TyperepModule>({
  name: 'typerep',
  description: 'Packs and unpacks datatypes',
});

export interface PackOptions extends Layout {
  /** The byte of the packed stream at which to resume. It is not an offset into the `packed` buffer. */
  readonly packedOffset?: number;
  /** Moves no more than this. */
  readonly maxBytes?: number;
  /** Vouches that both buffers are host memory, so that no driver is asked. A false claim is `INVALID_ARGUMENT`. */
  readonly h2h?: boolean;
}

export interface CopyOptions extends PackOptions {
  /** Without it, the target has the source's type and count. */
  readonly targetType?: Datatype;
  readonly targetCount?: number;
  /** Without it and without `targetType`, the source's base. */
  readonly targetBase?: number;
}

/** `runtime.typerep`. Each call returns the number of bytes that it moved. */
export interface Packer {
  /** Fills `packed` from its start, until it or the stream ends. */
  pack(data: Data, packed: Data, options?: PackOptions): number;
  /** Reads `packed` from its start, until it or the stream ends. */
  unpack(packed: Data, into: Data, options?: PackOptions): number;
  /** Like a pack and an unpack, with no full-size temporary. A target whose layout is too short is `TRUNCATED`. */
  copy(data: Data, into: Data, options?: CopyOptions): number;
}

/** What a payload's `device` offers to those who move data between devices. */
export interface DeviceData extends DeviceWork {
  readonly allocation: DeviceAllocation;
  /** Of the first byte; null if the data is not contiguous. */
  readonly address: number | null;
  /**
   * Where the packed stream lies on the device, from when `isReady` says so until `finish`: the data itself, which
   * cannot be freed meanwhile, or a packed copy of it. Null if no copy can be made, or after a failure.
   */
  packOnDevice(): DeviceRange | null;
  /**
   * Queues a copy between a range of the packed stream and another allocation that the device reaches. `finish` waits
   * for it. Returns false, having done nothing, if it is better done through the host.
   */
  copyOnDevice(packing: boolean, position: number, length: number, address: number): boolean;
  /** Whether `copyOnDevice` takes any range. */
  canCopyOnDevice(packing: boolean): boolean;
  /** Part of contiguous data, as a payload of its own. */
  slice(position: number, length: number): DevicePayload;
  /** Contiguous memory on the same device, until its `finish`. Null if there is no room. */
  temporary(bytes: number): DevicePayload | null;
  canReduce(reducer: DeviceReducer): boolean;
  /** Queues a reduction into the whole of contiguous data, from two addresses. All three are aligned for the element. */
  reduce(reducer: DeviceReducer, left: number, right: number): void;
}

export interface DevicePayload extends Payload {
  readonly device: DeviceData;
}

/** A built-in reduction, with the host's way of doing it, which a kernel is checked against. */
export interface DeviceReducer extends Pick<Reducer, 'combine'> {
  readonly operator: DeviceOperator;
  readonly element: ElementKind;
}

export interface Typerep extends Packer {
  /** Checks a caller's buffer and layout, naming the buffer `argument` in errors, and works out its kind of memory. */
  payloadOf(argument: string, data: Data, layout: Layout): Payload;
  /** Copies `length` bytes, at least one, between two payloads' packed streams. The ranges are trusted. */
  move(source: Payload, from: number, target: Payload, to: number, length: number): void;
}

export const TYPEREP: Token<Typerep> = 'typerep';
