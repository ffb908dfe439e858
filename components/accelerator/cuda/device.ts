import type { CopyDirection, Device, DriverAllocation, Fence, RowCopy } from '../../../framework/contracts/accelerator';
import { RankwireError } from '../../../framework/errors';
import { Block } from '../../../framework/platform/block';
import { CU, MEMCPY2D, MEMCPY2D_BYTES, type Driver } from './driver';
import { CudaIpc } from './ipc';
import { CudaKernels } from './kernels';
import type { PointerQuery } from './pointer-query';

const COPIES = { h2d: 'cuMemcpyHtoDAsync', d2h: 'cuMemcpyDtoHAsync', d2d: 'cuMemcpyDtoDAsync' } as const;
const NAME_BYTES = 256;

/** One GPU, through its primary context, which the CUDA runtime and the libraries built on it use too. */
export class CudaDevice implements Device {
  readonly name: string;
  readonly maxPitch: number;
  readonly ipc: CudaIpc;
  private kernels: CudaKernels | undefined;
  private readonly handle: number;
  private readonly context: number;
  private readonly stream: number;
  private readonly events: number[] = [];
  private readonly idleEvents: number[] = [];
  private readonly staging: number[] = [];
  private readonly rows = Block.allocate(MEMCPY2D_BYTES);
  private readonly poppedContext = new BigUint64Array(1);

  constructor(
    private readonly driver: Driver,
    private readonly pointers: PointerQuery,
    ordinal: number,
  ) {
    this.ipc = new CudaIpc(driver, (action) => this.inContext(action));
    this.handle = driver.get('cuDeviceGet', ordinal);
    const name = Buffer.alloc(NAME_BYTES);
    driver.call('cuDeviceGetName', name, NAME_BYTES - 1, this.handle);
    this.name = name.toString('utf8', 0, name.indexOf(0));
    this.maxPitch = this.attribute(CU.CU_DEVICE_ATTRIBUTE_MAX_PITCH);
    if (!this.attribute(CU.CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)) throw this.lacks('unified addressing');
    this.context = driver.get('cuDevicePrimaryCtxRetain', this.handle);
    try {
      // Not CU_STREAM_NON_BLOCKING: our copies must wait for kernels that others launched on the default stream.
      this.stream = this.inContext(() => driver.get('cuStreamCreate', CU.CU_STREAM_DEFAULT));
    } catch (error) {
      driver.attempt('cuDevicePrimaryCtxRelease', this.handle);
      throw error;
    }
  }

  /** Leaves the thread's current context as it was, since another library may be relying on it. */
  inContext<T>(action: () => T): T {
    this.driver.call('cuCtxPushCurrent', this.context);
    try {
      return action();
    } finally {
      this.driver.attempt('cuCtxPopCurrent', this.poppedContext);
    }
  }

  allocate(bytes: number, managed: boolean): DriverAllocation {
    if (managed && !this.attribute(CU.CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY)) throw this.lacks('managed memory');
    const { driver } = this;
    return this.inContext(() => {
      const address = managed
        ? driver.get('cuMemAllocManaged', bytes, CU.CU_MEM_ATTACH_GLOBAL)
        : driver.get('cuMemAlloc', bytes);
      try {
        driver.call('cuMemsetD8Async', address, 0, bytes, this.stream);
        driver.call('cuStreamSynchronize', this.stream);
        return { ...this.pointers.attributesOf(address)!, address, length: bytes };
      } catch (error) {
        driver.attempt('cuMemFree', address);
        throw error;
      }
    });
  }

  /** A failed context fails every call, and takes its memory with it, so releasing anything ignores the result. */
  free({ address }: DriverAllocation): void {
    this.inContext(() => {
      this.driver.attempt('cuStreamSynchronize', this.stream);
      this.driver.attempt('cuMemFree', address);
    });
  }

  allocateStaging(bytes: number): number {
    const address = this.inContext(() => this.driver.get('cuMemHostAlloc', bytes, CU.CU_MEMHOSTALLOC_PORTABLE));
    this.staging.push(address);
    return address;
  }

  /** With pageable memory the driver may block or not; either is within the contract, since callers wait afterwards. */
  copy(direction: CopyDirection, to: number, from: number, bytes: number): void {
    this.inContext(() => this.driver.call(COPIES[direction], to, from, bytes, this.stream));
  }

  copyRows(direction: CopyDirection, { to, toPitch, from, fromPitch, width, height }: RowCopy): void {
    const { rows, driver } = this;
    const [fromHost, toHost] = [direction === 'h2d', direction === 'd2h'];
    rows.bytes.fill(0);
    rows.view.setUint32(MEMCPY2D.srcMemoryType, fromHost ? CU.CU_MEMORYTYPE_HOST : CU.CU_MEMORYTYPE_DEVICE, true);
    rows.setSize(fromHost ? MEMCPY2D.srcHost : MEMCPY2D.srcDevice, from);
    rows.setSize(MEMCPY2D.srcPitch, fromPitch);
    rows.view.setUint32(MEMCPY2D.dstMemoryType, toHost ? CU.CU_MEMORYTYPE_HOST : CU.CU_MEMORYTYPE_DEVICE, true);
    rows.setSize(toHost ? MEMCPY2D.dstHost : MEMCPY2D.dstDevice, to);
    rows.setSize(MEMCPY2D.dstPitch, toPitch);
    rows.setSize(MEMCPY2D.WidthInBytes, width);
    rows.setSize(MEMCPY2D.Height, height);
    this.inContext(() => {
      const result = driver.attempt('cuMemcpy2DAsync', rows.address, this.stream);
      // Within a device, the driver may refuse pitches that are not from cuMemAllocPitch. The slower call takes any,
      // and runs on the default stream, which keeps its order with ours.
      if (direction === 'd2d' && result === CU.CUDA_ERROR_INVALID_VALUE) {
        driver.call('cuMemcpy2DUnaligned', rows.address);
      } else driver.check('cuMemcpy2DAsync', result);
    });
  }

  fence(): Fence {
    const event = this.idleEvents.pop() ?? this.createEvent();
    this.inContext(() => this.driver.call('cuEventRecord', event, this.stream));
    return {
      isDone: () => this.inContext(() => this.driver.attempt('cuEventQuery', event)) !== CU.CUDA_ERROR_NOT_READY,
      wait: () => {
        this.idleEvents.push(event);
        this.inContext(() => this.driver.call('cuEventSynchronize', event));
      },
    };
  }

  /** By a fence, which unlike an idle stream also waits for the default stream. */
  synchronize(): void {
    this.fence().wait();
  }

  /** The wait is for what the event holds now, so the event can be used again at once. */
  waitForStream(stream: number): void {
    const event = this.idleEvents.pop() ?? this.createEvent();
    this.idleEvents.push(event);
    this.inContext(() => {
      this.driver.call('cuEventRecord', event, stream);
      this.driver.call('cuStreamWaitEvent', this.stream, event, 0);
    });
  }

  openKernels(): CudaKernels {
    return (this.kernels = new CudaKernels(this, this.driver, this.stream));
  }

  pin(address: number, bytes: number): (() => void) | null {
    const { driver } = this;
    const result = this.inContext(() =>
      driver.attempt('cuMemHostRegister', address, bytes, CU.CU_MEMHOSTREGISTER_PORTABLE),
    );
    return result === 0 ? () => this.inContext(() => driver.attempt('cuMemHostUnregister', address)) : null;
  }

  /** Without SYNC_MEMOPS, a program's cuMemcpy may return before the NIC can see what it wrote. */
  prepareForRdma({ address }: DriverAllocation): void {
    const result = this.inContext(() =>
      this.driver.attempt('cuPointerSetAttribute', Uint32Array.of(1), CU.CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address),
    );
    // Memory from cuMemCreate has no such attribute.
    if (result !== CU.CUDA_ERROR_NOT_SUPPORTED) this.driver.check('cuPointerSetAttribute', result);
  }

  close(): void {
    const { driver } = this;
    this.inContext(() => {
      driver.attempt('cuStreamSynchronize', this.stream);
      this.kernels?.close();
      for (const event of this.events) driver.attempt('cuEventDestroy', event);
      for (const address of this.staging) driver.attempt('cuMemFreeHost', address);
      driver.attempt('cuStreamDestroy', this.stream);
    });
    driver.attempt('cuDevicePrimaryCtxRelease', this.handle);
  }

  private createEvent(): number {
    const event = this.inContext(() => this.driver.get('cuEventCreate', CU.CU_EVENT_DISABLE_TIMING));
    this.events.push(event);
    return event;
  }

  private attribute(attribute: number): number {
    return this.driver.get('cuDeviceGetAttribute', attribute, this.handle);
  }

  private lacks(feature: string): RankwireError {
    return new RankwireError('UNAVAILABLE', `accelerator cuda: ${this.name} has no ${feature}`);
  }
}
