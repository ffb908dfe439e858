import { RankwireError, type ErrorCode } from '../../../framework/errors';
import { koffi } from '../../../framework/platform/koffi';
import { bindLibrary } from '../../../framework/platform/library';

/** Values from cuda.h, under its names. */
export const CU = {
  CUDA_ERROR_INVALID_VALUE: 1,
  CUDA_ERROR_OUT_OF_MEMORY: 2,
  CUDA_ERROR_INVALID_CONTEXT: 201,
  CUDA_ERROR_NOT_READY: 600,
  CUDA_ERROR_NOT_SUPPORTED: 801,
  CU_DEVICE_ATTRIBUTE_MAX_PITCH: 11,
  CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: 41,
  CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY: 83,
  CU_EVENT_DISABLE_TIMING: 2,
  CU_IPC_HANDLE_SIZE: 64,
  CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS: 1,
  CU_MEM_ATTACH_GLOBAL: 1,
  CU_MEMHOSTALLOC_PORTABLE: 1,
  CU_MEMHOSTREGISTER_PORTABLE: 1,
  CU_MEMORYTYPE_HOST: 1,
  CU_MEMORYTYPE_DEVICE: 2,
  CU_POINTER_ATTRIBUTE_MEMORY_TYPE: 2,
  CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: 6,
  CU_POINTER_ATTRIBUTE_BUFFER_ID: 7,
  CU_POINTER_ATTRIBUTE_IS_MANAGED: 8,
  CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: 9,
  CU_STREAM_DEFAULT: 0,
  CU_STREAM_NON_BLOCKING: 1,
} as const;

export const MEMCPY2D_BYTES = 128;

/** Offsets in CUDA_MEMCPY2D. Its other fields stay 0. */
export const MEMCPY2D = {
  srcMemoryType: 16,
  srcHost: 24,
  srcDevice: 32,
  srcPitch: 48,
  dstMemoryType: 72,
  dstHost: 80,
  dstDevice: 88,
  dstPitch: 104,
  WidthInBytes: 112,
  Height: 120,
} as const;

/** cuda.h renames many functions to `_v2`; the plain symbols are older ones with 32-bit sizes. */
export const DECLARATIONS = {
  cuInit: 'int cuInit(unsigned int)',
  cuGetErrorName: 'int cuGetErrorName(int, _Out_ const char **)',
  cuDeviceGetCount: 'int cuDeviceGetCount(void *)',
  cuDeviceGet: 'int cuDeviceGet(void *, int)',
  cuDeviceGetName: 'int cuDeviceGetName(void *, int, int)',
  cuDeviceGetAttribute: 'int cuDeviceGetAttribute(void *, int, int)',
  cuDevicePrimaryCtxRetain: 'int cuDevicePrimaryCtxRetain(void *, int)',
  cuDevicePrimaryCtxRelease: 'int cuDevicePrimaryCtxRelease_v2(int)',
  cuCtxPushCurrent: 'int cuCtxPushCurrent_v2(uintptr_t)',
  cuCtxPopCurrent: 'int cuCtxPopCurrent_v2(void *)',
  cuStreamCreate: 'int cuStreamCreate(void *, unsigned int)',
  cuStreamSynchronize: 'int cuStreamSynchronize(uintptr_t)',
  cuStreamWaitEvent: 'int cuStreamWaitEvent(uintptr_t, uintptr_t, unsigned int)',
  cuStreamDestroy: 'int cuStreamDestroy_v2(uintptr_t)',
  cuEventCreate: 'int cuEventCreate(void *, unsigned int)',
  cuEventRecord: 'int cuEventRecord(uintptr_t, uintptr_t)',
  cuEventQuery: 'int cuEventQuery(uintptr_t)',
  cuEventSynchronize: 'int cuEventSynchronize(uintptr_t)',
  cuEventDestroy: 'int cuEventDestroy_v2(uintptr_t)',
  cuMemAlloc: 'int cuMemAlloc_v2(void *, size_t)',
  cuMemAllocManaged: 'int cuMemAllocManaged(void *, size_t, unsigned int)',
  cuMemFree: 'int cuMemFree_v2(uintptr_t)',
  cuMemGetAddressRange: 'int cuMemGetAddressRange_v2(void *, void *, uintptr_t)',
  cuMemHostAlloc: 'int cuMemHostAlloc(void *, size_t, unsigned int)',
  cuMemFreeHost: 'int cuMemFreeHost(uintptr_t)',
  cuMemHostRegister: 'int cuMemHostRegister_v2(uintptr_t, size_t, unsigned int)',
  cuMemHostUnregister: 'int cuMemHostUnregister(uintptr_t)',
  cuMemsetD8Async: 'int cuMemsetD8Async(uintptr_t, uint8_t, size_t, uintptr_t)',
  cuMemcpyHtoDAsync: 'int cuMemcpyHtoDAsync_v2(uintptr_t, uintptr_t, size_t, uintptr_t)',
  cuMemcpyDtoHAsync: 'int cuMemcpyDtoHAsync_v2(uintptr_t, uintptr_t, size_t, uintptr_t)',
  cuMemcpyDtoDAsync: 'int cuMemcpyDtoDAsync_v2(uintptr_t, uintptr_t, size_t, uintptr_t)',
  cuMemcpy2DAsync: 'int cuMemcpy2DAsync_v2(uintptr_t, uintptr_t)',
  cuMemcpy2DUnaligned: 'int cuMemcpy2DUnaligned_v2(uintptr_t)',
  cuPointerGetAttributes: 'int cuPointerGetAttributes(unsigned int, void *, uintptr_t, uintptr_t)',
  cuPointerSetAttribute: 'int cuPointerSetAttribute(void *, int, uintptr_t)',
  cuIpcGetMemHandle: 'int cuIpcGetMemHandle(void *, uintptr_t)',
  cuIpcOpenMemHandle: 'int cuIpcOpenMemHandle_v2(void *, RankwireIpcHandle, unsigned int)',
  cuIpcCloseMemHandle: 'int cuIpcCloseMemHandle(uintptr_t)',
  cuModuleLoadData: 'int cuModuleLoadData(void *, void *)',
  cuModuleGetFunction: 'int cuModuleGetFunction(void *, uintptr_t, void *)',
  cuModuleUnload: 'int cuModuleUnload(uintptr_t)',
  cuLaunchKernel: `int cuLaunchKernel(uintptr_t, ${'unsigned int, '.repeat(7)}uintptr_t, uintptr_t, uintptr_t)`,
};

export type DriverFunction = keyof typeof DECLARATIONS;
type Argument = number | ArrayBufferView | (string | null)[] | { reserved: Uint8Array };
type Functions = Record<DriverFunction, (...args: Argument[]) => number>;

/** A handle is passed by value. koffi's names are global, and another copy of rankwire may have declared this one. */
function declareIpcHandle(): void {
  try {
    koffi.type('RankwireIpcHandle');
  } catch {
    koffi.struct('RankwireIpcHandle', { reserved: koffi.array('uint8_t', CU.CU_IPC_HANDLE_SIZE) });
  }
}

/** The CUDA driver API, with results turned into errors. */
export class Driver {
  private readonly functions: Functions;
  private readonly output = new BigUint64Array(1);

  constructor(path: string) {
    declareIpcHandle();
    this.functions = bindLibrary<Functions>(
      path,
      'install the NVIDIA driver, or set accelerator_cuda_library',
      DECLARATIONS,
    );
  }

  /** Returns the CUresult, for a caller that expects some failures. */
  attempt(name: DriverFunction, ...args: Argument[]): number {
    return this.functions[name](...args);
  }

  call(name: DriverFunction, ...args: Argument[]): void {
    this.check(name, this.functions[name](...args));
  }

  /** Calls a function whose first parameter receives a handle, an address or a count. */
  get(name: DriverFunction, ...args: Argument[]): number {
    this.output[0] = 0n;
    this.call(name, this.output, ...args);
    return Number(this.output[0]);
  }

  check(name: DriverFunction, result: number, code: ErrorCode = 'COMPONENT_FAILED'): void {
    if (result === 0) return;
    const errorName: (string | null)[] = [null];
    this.functions.cuGetErrorName(result, errorName);
    const problem = `accelerator cuda: ${name} failed with ${errorName[0] ?? `error ${result}`}`;
    throw result === CU.CUDA_ERROR_OUT_OF_MEMORY
      ? new RankwireError('RESOURCE_EXHAUSTED', `${problem}; give device buffers back with runtime.free`)
      : new RankwireError(code, `${problem}; check the GPU with nvidia-smi`);
  }
}
