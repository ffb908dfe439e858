import { existsSync, readdirSync } from 'node:fs';
import { buildDouble, NO_COMPILER } from './c';

export const CUDA_INCLUDE = ['/usr/local/cuda/include', '/usr/include'].find((path) => existsSync(`${path}/cuda.h`));

export { NO_COMPILER };

const VENDORS = '/etc/OpenCL/vendors';
export const NO_OPENCL = !(existsSync(VENDORS) && readdirSync(VENDORS).length > 0) && 'OpenCL (pocl-opencl-icd)';

/** Builds the stand-in CUDA driver, against the toolkit's cuda.h if that is installed, and gives its path. */
export function standInCuda(): string {
  return buildDouble('cuda', CUDA_INCLUDE ? ['-DHAVE_CUDA_H', `-I${CUDA_INCLUDE}`] : []);
}

export const cudaParams = () => ({ accelerator: 'cuda', accelerator_cuda_library: standInCuda() });

/** For `describeIf(missing)(name, ...)`. */
export const ACCELERATOR_CASES = [
  { name: 'cuda', missing: NO_COMPILER, params: cudaParams },
  { name: 'opencl', missing: NO_OPENCL, params: () => ({ accelerator: 'opencl' }) },
];
