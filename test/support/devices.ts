import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';

export const CUDA_INCLUDE = ['/usr/local/cuda/include', '/usr/include'].find((path) => existsSync(`${path}/cuda.h`));

export const NO_COMPILER = spawnSync('cc', ['--version']).status !== 0 && 'a C compiler (gcc)';

const VENDORS = '/etc/OpenCL/vendors';
export const NO_OPENCL = !(existsSync(VENDORS) && readdirSync(VENDORS).length > 0) && 'OpenCL (pocl-opencl-icd)';

/** Builds the stand-in CUDA driver, against the toolkit's cuda.h if that is installed, and gives its path. */
export function standInCuda(): string {
  const [folder, output] = [join(__dirname, '../doubles/cuda'), join(__dirname, '../../dist/doubles')];
  const sources = readdirSync(folder).map((file) => readFileSync(join(folder, file)));
  const library = join(output, `libcuda-${createHash('sha1').update(sources.join()).digest('hex').slice(0, 12)}.so`);
  if (existsSync(library)) return library;
  mkdirSync(output, { recursive: true });
  const header = CUDA_INCLUDE ? ['-DHAVE_CUDA_H', `-I${CUDA_INCLUDE}`] : [];
  const partial = `${library}.${process.pid}`;
  const flags = ['-shared', '-fPIC', '-O1', '-Wall', '-Werror', '-Wl,-Bsymbolic', ...header];
  execFileSync('cc', [...flags, join(folder, 'libcuda.c'), '-o', partial]);
  renameSync(partial, library);
  return library;
}

export const cudaParams = () => ({ accelerator: 'cuda', accelerator_cuda_library: standInCuda() });

/** For `describeIf(missing)(name, ...)`. */
export const ACCELERATOR_CASES = [
  { name: 'cuda', missing: NO_COMPILER, params: cudaParams },
  { name: 'opencl', missing: NO_OPENCL, params: () => ({ accelerator: 'opencl' }) },
];
