import type { CopyDirection, Device, DriverAllocation, Fence, RowCopy } from '../../../framework/contracts/accelerator';
import { RankwireError } from '../../../framework/errors';
import { CL, outOfMemory, type Driver } from './driver';
import { OpenClKernels } from './kernels';

const [NON_BLOCKING, BLOCKING] = [0, 1];
const NAME_BYTES = 1024;

interface SvmAllocation extends DriverAllocation {
  /** A cl_mem over the same memory, made for the first 2-D copy, since those take no pointers. */
  buffer?: number;
}

const sizes = (x: number, y: number, z: number) => BigUint64Array.of(BigInt(x), BigInt(y), BigInt(z));

/** One OpenCL device, with a context and an in-order queue of its own. */
export class OpenClDevice implements Device {
  readonly name: string;
  /** OpenCL states no limit. */
  readonly maxPitch = Infinity;
  private readonly context: number;
  private readonly queue: number;
  private readonly allocations = new Map<number, SvmAllocation>();
  private readonly staging: { buffer: number; address: number }[] = [];
  private readonly status = new Int32Array(1);
  private kernels: OpenClKernels | undefined;
  private lastId = 0;

  constructor(
    private readonly driver: Driver,
    private readonly handle: number,
    private readonly ordinal: number,
  ) {
    const name = Buffer.alloc(NAME_BYTES);
    driver.call('clGetDeviceInfo', handle, CL.CL_DEVICE_NAME, NAME_BYTES - 1, name, null);
    this.name = name.toString('utf8', 0, name.indexOf(0));
    this.context = driver.create('clCreateContext', null, 1, BigUint64Array.of(BigInt(handle)), null, null);
    try {
      this.queue = driver.create('clCreateCommandQueueWithProperties', this.context, handle, null);
    } catch (error) {
      driver.attempt('clReleaseContext', this.context);
      throw error;
    }
  }

  allocationAt(address: number): SvmAllocation | undefined {
    for (const allocation of this.allocations.values()) {
      if (address >= allocation.address && address < allocation.address + allocation.length) return allocation;
    }
    return undefined;
  }

  allocate(bytes: number, managed: boolean): DriverAllocation {
    const { driver } = this;
    if (managed && !(driver.svmCapabilities(this.handle) & CL.CL_DEVICE_SVM_FINE_GRAIN_BUFFER)) {
      throw new RankwireError('UNAVAILABLE', `accelerator opencl: ${this.name} has no fine-grained (managed) memory`);
    }
    const flags = CL.CL_MEM_READ_WRITE | (managed ? CL.CL_MEM_SVM_FINE_GRAIN_BUFFER : 0);
    const address = driver.attempt('clSVMAlloc', this.context, flags, bytes, 0);
    if (address === 0) throw outOfMemory(`${this.name} cannot allocate ${bytes} bytes`);
    const allocation = { address, length: bytes, id: ++this.lastId, ordinal: this.ordinal, managed };
    this.allocations.set(address, allocation);
    try {
      driver.enqueue('clEnqueueSVMMemFill', this.queue, address, new Uint8Array(1), 1, bytes);
      this.synchronize();
      return allocation;
    } catch (error) {
      this.free(allocation);
      throw error;
    }
  }

  free({ address }: DriverAllocation): void {
    const { buffer } = this.allocations.get(address)!;
    this.allocations.delete(address);
    this.driver.attempt('clFinish', this.queue);
    if (buffer) this.driver.attempt('clReleaseMemObject', buffer);
    this.driver.attempt('clSVMFree', this.context, address);
  }

  /** A mapped buffer that the driver allocated is as near as OpenCL comes to pinned memory. */
  allocateStaging(bytes: number): number {
    const { driver, queue } = this;
    const buffer = driver.create('clCreateBuffer', this.context, CL.CL_MEM_ALLOC_HOST_PTR, bytes, 0);
    try {
      const access = CL.CL_MAP_READ | CL.CL_MAP_WRITE;
      const address = driver.create('clEnqueueMapBuffer', queue, buffer, BLOCKING, access, 0, bytes, 0, null, null);
      this.staging.push({ buffer, address });
      return address;
    } catch (error) {
      driver.attempt('clReleaseMemObject', buffer);
      throw error;
    }
  }

  copy(_direction: CopyDirection, to: number, from: number, bytes: number): void {
    this.driver.enqueue('clEnqueueSVMMemcpy', this.queue, NON_BLOCKING, to, from, bytes);
  }

  copyRows(direction: CopyDirection, { to, toPitch, from, fromPitch, width, height }: RowCopy): void {
    const { driver, queue } = this;
    const region = sizes(width, height, 1);
    if (direction === 'd2d') {
      const [source, target] = [this.locate(from, fromPitch), this.locate(to, toPitch)];
      const rectangle = [source.origin, target.origin, region, fromPitch, 0, toPitch, 0];
      driver.enqueue('clEnqueueCopyBufferRect', queue, source.buffer, target.buffer, ...rectangle);
      return;
    }
    const [command, address, pitch, host, hostPitch] =
      direction === 'h2d'
        ? (['clEnqueueWriteBufferRect', to, toPitch, from, fromPitch] as const)
        : (['clEnqueueReadBufferRect', from, fromPitch, to, toPitch] as const);
    const { buffer, origin } = this.locate(address, pitch);
    driver.enqueue(command, queue, buffer, NON_BLOCKING, origin, sizes(0, 0, 0), region, pitch, 0, hostPitch, 0, host);
  }

  fence(): Fence {
    const { driver, status } = this;
    const event = new BigUint64Array(1);
    driver.call('clEnqueueMarkerWithWaitList', this.queue, 0, null, event);
    // Nothing need start before a flush.
    driver.call('clFlush', this.queue);
    return {
      isDone() {
        const query = CL.CL_EVENT_COMMAND_EXECUTION_STATUS;
        const result = driver.attempt('clGetEventInfo', Number(event[0]), query, status.byteLength, status, null);
        // The status counts down to CL_COMPLETE, and a failure is below that.
        return result !== 0 || status[0] <= CL.CL_COMPLETE;
      },
      wait() {
        try {
          driver.call('clWaitForEvents', 1, event);
        } finally {
          driver.attempt('clReleaseEvent', Number(event[0]));
        }
      },
    };
  }

  synchronize(): void {
    this.driver.call('clFinish', this.queue);
  }

  openKernels(): OpenClKernels {
    return (this.kernels = new OpenClKernels(this, this.driver, this.context, this.queue));
  }

  close(): void {
    const { driver, queue } = this;
    this.kernels?.close();
    for (const { buffer, address } of this.staging) {
      driver.attempt('clEnqueueUnmapMemObject', queue, buffer, address, 0, null, null);
      driver.attempt('clReleaseMemObject', buffer);
    }
    driver.attempt('clFinish', queue);
    driver.attempt('clReleaseCommandQueue', queue);
    driver.attempt('clReleaseContext', this.context);
  }

  private locate(address: number, pitch: number): { buffer: number; origin: BigUint64Array } {
    const allocation = this.allocationAt(address)!;
    const { address: start, length } = allocation;
    allocation.buffer ??= this.driver.create('clCreateBuffer', this.context, CL.CL_MEM_USE_HOST_PTR, length, start);
    const offset = address - start;
    return { buffer: allocation.buffer, origin: sizes(offset % pitch, Math.floor(offset / pitch), 0) };
  }
}
