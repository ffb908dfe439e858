import type { CopyDirection, Device, RowCopy } from '../../../framework/contracts/accelerator';
import type { Counter } from '../../../framework/counters';
import type { Accelerators, DeviceAllocation, DeviceRange } from '../../../framework/memory/device-buffer';
import { Block } from '../../../framework/platform/block';
import type { Progress } from '../../../framework/progress/progress';
import { CheckedKernels } from './device-kernels';
import type { DeviceContext } from './device-params';
import { ScratchPool } from './device-scratch';
import { Stage, StagePool } from './device-stage';
import { Timeline } from './device-timeline';

/** What all the transfers on one device share. */
export class DeviceQueue {
  readonly device: Device;
  readonly timeline: Timeline;
  readonly stages: StagePool;
  readonly scratch: ScratchPool;
  readonly kernels: CheckedKernels;
  readonly chunkBytes: number;
  /** How many more received bytes may wait on the host for the device. */
  backlogRoom: number;
  private readonly allocate: (bytes: number) => DeviceRange;
  private readonly hostBytes: Counter;
  private readonly pinnedBytes: Counter;
  private deviceChunk: DeviceRange | undefined;
  private hostSpan: Block | undefined;

  constructor(
    { accelerator, device, driver: { ordinal } }: DeviceAllocation,
    context: DeviceContext,
    accelerators: Accelerators,
    progress: Progress,
  ) {
    const { params, counters } = context;
    this.device = device;
    this.chunkBytes = params.stagingChunk;
    this.backlogRoom = params.stagingBacklog;
    this.hostBytes = counters.counter('device_host_bytes');
    this.pinnedBytes = counters.counter('staging_bytes');
    this.allocate = (bytes) => accelerators.allocateOn(accelerator, ordinal, bytes);
    this.timeline = new Timeline(device, progress);
    this.stages = new StagePool(params.stagingTransfers, () => new Stage(this.timeline, this.pin(), this.chunkBytes));
    this.scratch = new ScratchPool(params.deviceScratch, this.allocate, ({ lease }) => accelerators.release(lease));
    this.kernels = new CheckedKernels(device, context);
  }

  /** One chunk of device memory between a kernel and a copy. All can share it, since the queue runs in order. */
  get relay(): number {
    return (this.deviceChunk ??= this.allocate(this.chunkBytes)).address;
  }

  /** Two chunks of pinned memory, which are only touched with the queue idle. */
  get span(): Block {
    return (this.hostSpan ??= Block.at(this.pin(), 2 * this.chunkBytes));
  }

  copy(direction: CopyDirection, to: number, from: number, bytes: number): void {
    if (direction !== 'd2d') this.hostBytes.value += bytes;
    this.device.copy(direction, to, from, bytes);
  }

  copyRows(direction: CopyDirection, rows: RowCopy): void {
    if (direction !== 'd2d') this.hostBytes.value += rows.width * rows.height;
    this.device.copyRows(direction, rows);
  }

  close(): void {
    this.timeline.close();
    this.stages.recallAll();
  }

  private pin(): number {
    const address = this.device.allocateStaging(2 * this.chunkBytes);
    this.pinnedBytes.value += 2 * this.chunkBytes;
    return address;
  }
}
