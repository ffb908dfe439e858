import { RankwireError } from '../../../framework/errors';
import { bindLibrary } from '../../../framework/platform/library';

/** Values from CL/cl.h, under its names. */
export const CL = {
  CL_MEM_OBJECT_ALLOCATION_FAILURE: -4,
  CL_OUT_OF_RESOURCES: -5,
  CL_OUT_OF_HOST_MEMORY: -6,
  CL_DEVICE_TYPE_ALL: 0xffffffff,
  CL_DEVICE_NAME: 0x102b,
  CL_DEVICE_SVM_CAPABILITIES: 0x1053,
  CL_DEVICE_SVM_COARSE_GRAIN_BUFFER: 1,
  CL_DEVICE_SVM_FINE_GRAIN_BUFFER: 2,
  CL_MEM_READ_WRITE: 1,
  CL_MEM_USE_HOST_PTR: 8,
  CL_MEM_ALLOC_HOST_PTR: 16,
  CL_MEM_SVM_FINE_GRAIN_BUFFER: 1024,
  CL_EVENT_COMMAND_EXECUTION_STATUS: 0x11d3,
  CL_COMPLETE: 0,
  CL_MAP_READ: 1,
  CL_MAP_WRITE: 2,
} as const;

const WAIT_LIST_AND_EVENT = 'uint32_t, void *, void *';
const RECTANGLE = 'void *, void *, void *, size_t, size_t, size_t, size_t';
const HOST_RECTANGLE = `uintptr_t, uintptr_t, uint32_t, ${RECTANGLE}, uintptr_t, ${WAIT_LIST_AND_EVENT}`;

export const DECLARATIONS = {
  clGetPlatformIDs: 'int clGetPlatformIDs(uint32_t, void *, void *)',
  clGetDeviceIDs: 'int clGetDeviceIDs(uintptr_t, uint64_t, uint32_t, void *, void *)',
  clGetDeviceInfo: 'int clGetDeviceInfo(uintptr_t, uint32_t, size_t, void *, void *)',
  clCreateContext: 'uintptr_t clCreateContext(void *, uint32_t, void *, void *, void *, void *)',
  clReleaseContext: 'int clReleaseContext(uintptr_t)',
  clCreateCommandQueueWithProperties:
    'uintptr_t clCreateCommandQueueWithProperties(uintptr_t, uintptr_t, void *, void *)',
  clReleaseCommandQueue: 'int clReleaseCommandQueue(uintptr_t)',
  clCreateBuffer: 'uintptr_t clCreateBuffer(uintptr_t, uint64_t, size_t, uintptr_t, void *)',
  clReleaseMemObject: 'int clReleaseMemObject(uintptr_t)',
  clSVMAlloc: 'uintptr_t clSVMAlloc(uintptr_t, uint64_t, size_t, uint32_t)',
  clSVMFree: 'void clSVMFree(uintptr_t, uintptr_t)',
  clEnqueueMapBuffer: `uintptr_t clEnqueueMapBuffer(uintptr_t, uintptr_t, uint32_t, uint64_t, size_t, size_t, ${WAIT_LIST_AND_EVENT}, void *)`,
  clEnqueueUnmapMemObject: `int clEnqueueUnmapMemObject(uintptr_t, uintptr_t, uintptr_t, ${WAIT_LIST_AND_EVENT})`,
  clEnqueueSVMMemFill: `int clEnqueueSVMMemFill(uintptr_t, uintptr_t, void *, size_t, size_t, ${WAIT_LIST_AND_EVENT})`,
  clEnqueueSVMMemcpy: `int clEnqueueSVMMemcpy(uintptr_t, uint32_t, uintptr_t, uintptr_t, size_t, ${WAIT_LIST_AND_EVENT})`,
  clEnqueueReadBufferRect: `int clEnqueueReadBufferRect(${HOST_RECTANGLE})`,
  clEnqueueWriteBufferRect: `int clEnqueueWriteBufferRect(${HOST_RECTANGLE})`,
  clEnqueueCopyBufferRect: `int clEnqueueCopyBufferRect(uintptr_t, uintptr_t, uintptr_t, ${RECTANGLE}, ${WAIT_LIST_AND_EVENT})`,
  clEnqueueMarkerWithWaitList: `int clEnqueueMarkerWithWaitList(uintptr_t, ${WAIT_LIST_AND_EVENT})`,
  clCreateProgramWithSource: 'uintptr_t clCreateProgramWithSource(uintptr_t, uint32_t, const char **, void *, void *)',
  clBuildProgram: 'int clBuildProgram(uintptr_t, uint32_t, void *, void *, void *, void *)',
  clReleaseProgram: 'int clReleaseProgram(uintptr_t)',
  clCreateKernel: 'uintptr_t clCreateKernel(uintptr_t, void *, void *)',
  clReleaseKernel: 'int clReleaseKernel(uintptr_t)',
  clSetKernelArg: 'int clSetKernelArg(uintptr_t, uint32_t, size_t, void *)',
  clSetKernelArgSVMPointer: 'int clSetKernelArgSVMPointer(uintptr_t, uint32_t, uintptr_t)',
  clEnqueueNDRangeKernel: `int clEnqueueNDRangeKernel(uintptr_t, uintptr_t, uint32_t, void *, void *, void *, ${WAIT_LIST_AND_EVENT})`,
  clGetEventInfo: 'int clGetEventInfo(uintptr_t, uint32_t, size_t, void *, void *)',
  clWaitForEvents: 'int clWaitForEvents(uint32_t, void *)',
  clReleaseEvent: 'int clReleaseEvent(uintptr_t)',
  clFlush: 'int clFlush(uintptr_t)',
  clFinish: 'int clFinish(uintptr_t)',
};

type DriverFunction = keyof typeof DECLARATIONS;
type Argument = number | ArrayBufferView | string[] | null;
type Functions = Record<DriverFunction, (...args: Argument[]) => number>;

const EXHAUSTED: number[] = [CL.CL_MEM_OBJECT_ALLOCATION_FAILURE, CL.CL_OUT_OF_RESOURCES, CL.CL_OUT_OF_HOST_MEMORY];

/** The OpenCL API, with results turned into errors. */
export class Driver {
  private readonly functions: Functions;

  constructor(path: string) {
    this.functions = bindLibrary<Functions>(
      path,
      'install an OpenCL loader and driver, or set accelerator_opencl_library',
      DECLARATIONS,
    );
  }

  /** Returns the function's own result, for a caller that expects some failures. */
  attempt(name: DriverFunction, ...args: Argument[]): number {
    return this.functions[name](...args);
  }

  call(name: DriverFunction, ...args: Argument[]): void {
    check(name, this.functions[name](...args));
  }

  /** Queues a command that waits for no event and makes none. */
  enqueue(name: DriverFunction, ...args: Argument[]): void {
    this.call(name, ...args, 0, null, null);
  }

  /** Calls a function whose last parameter receives its status. */
  create(name: DriverFunction, ...args: Argument[]): number {
    const status = new Int32Array(1);
    const created = this.functions[name](...args, status);
    check(name, status[0]);
    return created;
  }

  /** Calls a function whose last parameters are a capacity, an array and a count. Having none is an error to OpenCL. */
  list(name: DriverFunction, ...args: Argument[]): number[] {
    const count = new Uint32Array(1);
    if (this.functions[name](...args, 0, null, count) !== 0 || count[0] === 0) return [];
    const handles = new BigUint64Array(count[0]);
    this.call(name, ...args, handles.length, handles, null);
    return Array.from(handles, Number);
  }

  /** None for a device from before OpenCL 2.0, which does not know the question. */
  svmCapabilities(device: number): number {
    const bits = new BigUint64Array(1);
    this.attempt('clGetDeviceInfo', device, CL.CL_DEVICE_SVM_CAPABILITIES, bits.byteLength, bits, null);
    return Number(bits[0]);
  }
}

function check(name: DriverFunction, status: number): void {
  if (status === 0) return;
  if (EXHAUSTED.includes(status)) throw outOfMemory(`${name} failed with status ${status}`);
  throw new RankwireError(
    'COMPONENT_FAILED',
    `accelerator opencl: ${name} failed with status ${status}; check the device with clinfo`,
  );
}

export function outOfMemory(problem: string): RankwireError {
  return new RankwireError(
    'RESOURCE_EXHAUSTED',
    `accelerator opencl: ${problem}; give device buffers back with runtime.free`,
  );
}
