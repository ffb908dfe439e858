import { CU, Driver } from '../../components/accelerator/cuda/driver';
import { addressOf } from '../../framework/platform/block';
import type { Runtime } from '../../index';

const NAME_BYTES = 256;

/** The runtime's GPU, driven as another library in the process would drive it. Its context lasts until exit. */
export class BareGpu {
  readonly name: string;
  private readonly driver: Driver;
  private readonly stream: number;

  constructor(runtime: Runtime) {
    const params = runtime.registry.configuration.report();
    const valueOf = (name: string) => params.find((param) => param.name === name)!.value;
    const driver = (this.driver = new Driver(valueOf('accelerator_cuda_library') as string));
    const device = driver.get('cuDeviceGet', valueOf('accelerator_cuda_device') as number);
    const name = Buffer.alloc(NAME_BYTES);
    driver.call('cuDeviceGetName', name, NAME_BYTES - 1, device);
    this.name = name.toString('utf8', 0, name.indexOf(0));
    driver.call('cuCtxPushCurrent', driver.get('cuDevicePrimaryCtxRetain', device));
    this.stream = driver.get('cuStreamCreate', CU.CU_STREAM_DEFAULT);
  }

  allocate(bytes: number): number {
    return this.driver.get('cuMemAlloc', bytes);
  }

  free(address: number): void {
    this.driver.call('cuMemFree', address);
  }

  allocatePinned(bytes: number): number {
    return this.driver.get('cuMemHostAlloc', bytes, CU.CU_MEMHOSTALLOC_PORTABLE);
  }

  copy(call: `cuMemcpy${'HtoD' | 'DtoH' | 'DtoD'}Async`, to: number, from: number, bytes: number): void {
    this.driver.call(call, to, from, bytes, this.stream);
    this.driver.call('cuStreamSynchronize', this.stream);
  }

  /** Starts to fill the memory with 1, then 2, and so on up to `last`, on a stream that nothing waits for unasked. */
  fillSlowly(address: number, bytes: number, last: number): number {
    const stream = this.driver.get('cuStreamCreate', CU.CU_STREAM_NON_BLOCKING);
    for (let value = 1; value <= last; value++) this.driver.call('cuMemsetD8Async', address, value, bytes, stream);
    return stream;
  }

  read(pointer: bigint | number, bytes: number): Buffer {
    const data = Buffer.alloc(bytes);
    this.copy('cuMemcpyDtoHAsync', addressOf(data), Number(pointer), bytes);
    return data;
  }
}
