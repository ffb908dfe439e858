import type { Device } from '../../../framework/contracts/accelerator';
import { Block } from '../../../framework/platform/block';
import type { KernelDefinition, Launch } from '../base/kernel-writer';
import { GeneratedKernels } from '../base/kernels';
import type { Driver } from './driver';
import { ptxOf } from './ptx';

const BLOCK_THREADS = 256;
const ARGUMENT_BYTES = 8;

type InContext = Device & { inContext<T>(action: () => T): T };

/** Loads PTX through the driver, which has a compiler of its own, so no toolkit is needed. */
export class CudaKernels extends GeneratedKernels {
  private readonly modules: number[] = [];

  constructor(
    protected override readonly device: InContext,
    private readonly driver: Driver,
    private readonly stream: number,
  ) {
    super(device);
  }

  /** Needs the device's context to be current. */
  override close(): void {
    super.close();
    for (const module of this.modules) this.driver.attempt('cuModuleUnload', module);
  }

  protected compile(kernel: KernelDefinition): Launch {
    const { device, driver, stream } = this;
    const entry = device.inContext(() => {
      const module = driver.get('cuModuleLoadData', Buffer.from(`${ptxOf(kernel)}\0`));
      this.modules.push(module);
      return driver.get('cuModuleGetFunction', module, Buffer.from(`${kernel.name}\0`));
    });
    // The driver takes a list of pointers to the arguments. The arguments follow it in the same block.
    const listBytes = (kernel.pointers + kernel.integers) * ARGUMENT_BYTES;
    const list = Block.allocate(2 * listBytes);
    for (let at = 0; at < listBytes; at += ARGUMENT_BYTES) list.setSize(at, list.address + listBytes + at);
    return (threads, args) => {
      args.forEach((value, i) => list.setSize(listBytes + i * ARGUMENT_BYTES, value));
      const [grid, block] = [Math.ceil(threads / BLOCK_THREADS), BLOCK_THREADS];
      device.inContext(() => driver.call('cuLaunchKernel', entry, grid, 1, 1, block, 1, 1, 0, stream, list.address, 0));
    };
  }
}
