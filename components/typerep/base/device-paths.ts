import type { Device } from '../../../framework/contracts/accelerator';
import type { MemoryRegion, Payload } from '../../../framework/contracts/memory';
import type { Placement } from '../../../framework/datatype';
import type { Accelerators, DeviceAllocation, DeviceRange } from '../../../framework/memory/device-buffer';
import type { Progress } from '../../../framework/progress/progress';
import { DeviceLayout } from './device-layout';
import type { DeviceContext } from './device-params';
import { DevicePayload } from './device-payload';
import { DeviceQueue } from './device-queue';

/** The part of typerep that handles device memory. It is loaded with the first device buffer. */
export class DevicePaths {
  private readonly queues = new Map<Device, DeviceQueue>();
  /** By buffer id, what unpins it; null where the driver refused. */
  private readonly pinned = new Map<number, (() => void) | null>();

  constructor(
    private readonly context: DeviceContext,
    private readonly accelerators: Accelerators,
    private readonly progress: Progress,
  ) {
    accelerators.onClosing(() => this.close());
    context.memory.onRetired((bufferId) => this.unpin(bufferId));
  }

  payloadOf(range: DeviceRange, placement: Placement): Payload {
    return new DevicePayload(new DeviceLayout(this.queueOf(range.lease.allocation), range, placement));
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
    const { queue } = layout;
    const { device } = queue;
    if (length >= this.context.params.pinMinimum) this.pin(device, region, host.bytes!.buffer);
    const [onDevice, onHost] = [layout.addressAt(position), region.address + hostPosition];
    if (direction === 'h2d') queue.copy(direction, onDevice, onHost, length);
    else queue.copy(direction, onHost, onDevice, length);
    device.synchronize();
    return true;
  }

  /** Only our own heap: other memory can be unmapped before we hear of it, leaving the driver with stale pages. */
  private pin(device: Device, region: MemoryRegion, buffer: ArrayBufferLike): void {
    const { heapOffset, bufferId, allocationAddress, allocationLength } = region;
    if (heapOffset < 0 || region.sharesPage || !device.pin || this.pinned.has(bufferId)) return;
    const unpin = device.pin(allocationAddress, allocationLength);
    this.pinned.set(bufferId, unpin);
    if (unpin) this.context.memory.markRegistered(buffer);
  }

  private unpin(bufferId: number): void {
    this.pinned.get(bufferId)?.();
    this.pinned.delete(bufferId);
  }

  private queueOf(allocation: DeviceAllocation): DeviceQueue {
    let queue = this.queues.get(allocation.device);
    if (!queue) {
      queue = new DeviceQueue(allocation, this.context, this.accelerators, this.progress);
      this.queues.set(allocation.device, queue);
    }
    return queue;
  }

  private close(): void {
    for (const queue of this.queues.values()) queue.close();
    for (const bufferId of this.pinned.keys()) this.unpin(bufferId);
  }
}

function copyOnDevice(source: DeviceLayout, from: number, target: DeviceLayout, to: number, length: number): boolean {
  const { queue } = source;
  if (target.queue !== queue) return false;
  const areApart = source.allocation !== target.allocation;
  let isDone = true;
  if (source.placement.contiguous && target.placement.contiguous) {
    moveWithinDevice(queue.device, target.addressAt(to), source.addressAt(from), length);
  } else if (areApart && target.placement.contiguous) {
    isDone = source.copyOnDevice(true, from, length, target.addressAt(to));
  } else if (areApart && source.placement.contiguous) {
    isDone = target.copyOnDevice(false, to, length, source.addressAt(from));
  } else {
    const packed = queue.scratch.take(length);
    if (packed === null) return false;
    try {
      isDone =
        source.copyOnDevice(true, from, length, packed.address) &&
        target.copyOnDevice(false, to, length, packed.address);
    } finally {
      queue.scratch.giveBack(packed);
    }
  }
  queue.device.synchronize();
  return isDone;
}

/** Like a copy between contiguous host buffers, and unlike a driver's, it allows the two sides to overlap. */
function moveWithinDevice(device: Device, to: number, from: number, length: number): void {
  if (Math.abs(to - from) >= length) return device.copy('d2d', to, from, length);
  const temporary = device.allocate(length, false);
  try {
    device.copy('d2d', temporary.address, from, length);
    device.copy('d2d', to, temporary.address, length);
  } finally {
    device.free(temporary);
  }
}
