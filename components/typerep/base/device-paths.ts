import { param, type ParamValues } from '../../../config';
import type { Device } from '../../../framework/contracts/accelerator';
import type { ComponentContext } from '../../../framework/contracts/component';
import type { Data, DeviceBuffer, MemoryRegion, Payload } from '../../../framework/contracts/memory';
import { place, type Layout } from '../../../framework/datatype';
import { ACCELERATORS, type Accelerators } from '../../../framework/memory/device-buffer';
import type { Memory } from '../../../framework/memory/memory';
import { DeviceLayout } from './device-layout';
import { DevicePayload } from './device-payload';
import { StagePool } from './device-stage';

export const DEVICE_PARAMS = {
  stagingChunk: param.size({
    default: '512k',
    min: '1k',
    max: '256m',
    level: 'tuner',
    help: 'The most that one copy moves between a device and a pinned staging buffer. A transfer uses two such buffers.',
  }),
  stagingTransfers: param.integer({
    default: 8,
    min: 2,
    level: 'tuner',
    help: 'How many transfers can hold staging buffers on a device at once. Further ones take turns.',
  }),
  pinMinimum: param.size({
    default: '1m',
    level: 'tuner',
    help: 'A device copy of this size pins memory from `runtime.alloc` until it is freed. `inf`: never.',
  }),
};

export type DeviceContext = ComponentContext<ParamValues<typeof DEVICE_PARAMS>> & { readonly memory: Memory };

/** The part of typerep that handles device memory. */
export class DevicePaths {
  private readonly accelerators: Accelerators;
  private readonly memory: Memory;
  private readonly pools = new Map<Device, StagePool>();
  /** By buffer id, what unpins it; null where the driver refused. */
  private readonly pinned = new Map<number, (() => void) | null>();

  constructor(private readonly context: DeviceContext) {
    this.accelerators = context.resolve(ACCELERATORS);
    this.accelerators.onClosing(() => this.close());
    this.memory = context.memory;
    this.memory.onRetired((bufferId) => this.unpin(bufferId));
  }

  /** Null if `data` is no device buffer. */
  payloadOf(argument: string, data: Data, layout: Layout): Payload | null {
    const range = this.accelerators.rangeOf(argument, data);
    if (range === null) return null;
    const deviceLayout = new DeviceLayout(range, place(argument, (data as DeviceBuffer).byteLength, layout));
    return new DevicePayload(deviceLayout, this.poolOf(deviceLayout.device));
  }

  /** Makes a blocking copy if the driver can do it with no staging. Returns false, having done nothing, if not. */
  copyDirectly(source: Payload, from: number, target: Payload, to: number, length: number): boolean {
    if (!(source instanceof DevicePayload)) {
      return target instanceof DevicePayload && this.copyWithHost('h2d', target.layout, to, source, from, length);
    }
    if (target instanceof DevicePayload) return copyOnDevice(source.layout, from, target.layout, to, length);
    return this.copyWithHost('d2h', source.layout, from, target, to, length);
  }

  private copyWithHost(
    direction: 'h2d' | 'd2h',
    layout: DeviceLayout,
    position: number,
    host: Payload,
    hostPosition: number,
    length: number,
  ): boolean {
    const region = layout.placement.contiguous ? host.region() : null;
    if (region === null) return false;
    const { device } = layout;
    if (length >= this.context.params.pinMinimum) this.pin(device, region, host.bytes!.buffer);
    const [onDevice, onHost] = [layout.addressAt(position), region.address + hostPosition];
    if (direction === 'h2d') device.copy(direction, onDevice, onHost, length);
    else device.copy(direction, onHost, onDevice, length);
    device.synchronize();
    return true;
  }

  /** Only our own heap: other memory can be unmapped before we hear of it, leaving the driver with stale pages. */
  private pin(device: Device, region: MemoryRegion, buffer: ArrayBufferLike): void {
    const { heapOffset, bufferId, allocationAddress, allocationLength } = region;
    if (heapOffset < 0 || region.sharesPage || !device.pin || this.pinned.has(bufferId)) return;
    const unpin = device.pin(allocationAddress, allocationLength);
    this.pinned.set(bufferId, unpin);
    if (unpin) this.memory.markRegistered(buffer);
  }

  private unpin(bufferId: number): void {
    this.pinned.get(bufferId)?.();
    this.pinned.delete(bufferId);
  }

  private poolOf(device: Device): StagePool {
    const { stagingChunk, stagingTransfers } = this.context.params;
    let pool = this.pools.get(device);
    if (!pool) {
      pool = new StagePool(device, stagingChunk, stagingTransfers);
      this.pools.set(device, pool);
    }
    return pool;
  }

  private close(): void {
    for (const pool of this.pools.values()) pool.recallAll();
    for (const bufferId of this.pinned.keys()) this.unpin(bufferId);
  }
}

function copyOnDevice(source: DeviceLayout, from: number, target: DeviceLayout, to: number, length: number): boolean {
  const { device } = source;
  if (target.device !== device) return false;
  let queued = false;
  if (source.placement.contiguous && target.placement.contiguous) {
    moveBytes(device, target.addressAt(to), source.addressAt(from), length);
    queued = true;
  } else if (source.allocation !== target.allocation) {
    if (target.placement.contiguous) queued = source.copyOnDevice(true, from, length, target.addressAt(to));
    else if (source.placement.contiguous) queued = target.copyOnDevice(false, to, length, source.addressAt(from));
  }
  if (queued) device.synchronize();
  return queued;
}

/** Like a copy between contiguous host buffers, and unlike a driver's, it allows the two sides to overlap. */
function moveBytes(device: Device, to: number, from: number, length: number): void {
  if (Math.abs(to - from) >= length) return device.copy('d2d', to, from, length);
  const temporary = device.allocate(length, false);
  try {
    device.copy('d2d', temporary.address, from, length);
    device.copy('d2d', to, temporary.address, length);
  } finally {
    device.free(temporary);
  }
}
