import { RankwireError } from '../../framework/errors';
import { bindLibrary, Block } from '../../framework/platform';

interface Driver {
  getDevice(device: Int32Array, ordinal: number): number;
  retain(context: number, device: number): number;
  release(device: number): number;
  push(context: number): number;
  pop(context: number): number;
}

let driver: Driver | undefined;

/** The name is the one by which libfabric loads it. */
const loadDriver = () =>
  bindLibrary<Driver>('libcuda.so.1', 'install the NVIDIA driver', {
    getDevice: 'int cuDeviceGet(void *, int)',
    retain: 'int cuDevicePrimaryCtxRetain(uintptr_t, int)',
    release: 'int cuDevicePrimaryCtxRelease_v2(int)',
    push: 'int cuCtxPushCurrent_v2(uintptr_t)',
    pop: 'int cuCtxPopCurrent_v2(uintptr_t)',
  });

function check(result: number, call: string): void {
  if (result !== 0) throw new RankwireError('COMPONENT_FAILED', `${call} failed with CUDA error ${result}`);
}

/** libfabric asks the driver about the memory that it registers, which takes a current context. */
export function inCudaContext<T>(ordinal: number, action: () => T): T {
  const cuda = (driver ??= loadDriver());
  const [device, context] = [new Int32Array(1), Block.allocate(8)];
  check(cuda.getDevice(device, ordinal), 'cuDeviceGet');
  check(cuda.retain(context.address, device[0]), 'cuDevicePrimaryCtxRetain');
  try {
    check(cuda.push(context.getSize(0)), 'cuCtxPushCurrent');
    try {
      return action();
    } finally {
      cuda.pop(context.address);
    }
  } finally {
    cuda.release(device[0]);
  }
}
