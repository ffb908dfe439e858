import type { Device } from '../../../framework/contracts/accelerator';
import { preservingSignalHandlers } from '../../../framework/platform/signals';
import type { KernelDefinition, Launch } from '../base/kernel-writer';
import { GeneratedKernels } from '../base/kernels';
import type { Driver } from './driver';
import { sourceOf } from './source';

/** Fixed, since a driver may compile a kernel again for each size that it is left to choose. */
const GROUP_THREADS = 64;

const long = (value: number) => BigInt64Array.of(BigInt(value));

export class OpenClKernels extends GeneratedKernels {
  private readonly programs: number[] = [];
  private readonly entries: number[] = [];

  constructor(
    device: Device,
    private readonly driver: Driver,
    private readonly context: number,
    private readonly queue: number,
  ) {
    super(device);
  }

  override close(): void {
    super.close();
    for (const entry of this.entries) this.driver.attempt('clReleaseKernel', entry);
    for (const program of this.programs) this.driver.attempt('clReleaseProgram', program);
  }

  protected compile(kernel: KernelDefinition): Launch {
    const { driver, queue } = this;
    const program = driver.create('clCreateProgramWithSource', this.context, 1, [sourceOf(kernel)], null);
    this.programs.push(program);
    // PoCL's compiler takes over signals as it starts.
    preservingSignalHandlers(() => driver.call('clBuildProgram', program, 0, null, null, null, null));
    const entry = driver.create('clCreateKernel', program, Buffer.from(`${kernel.name}\0`));
    this.entries.push(entry);
    return (threads, args) => {
      args.forEach((value, i) => {
        if (i < kernel.pointers) driver.call('clSetKernelArgSVMPointer', entry, i, value);
        else driver.call('clSetKernelArg', entry, i, BigInt64Array.BYTES_PER_ELEMENT, long(value));
      });
      const all = long(Math.ceil(threads / GROUP_THREADS) * GROUP_THREADS);
      driver.enqueue('clEnqueueNDRangeKernel', queue, entry, 1, null, all, long(GROUP_THREADS));
    };
  }
}
