import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

const CONDA_LIBRARY = join(homedir(), '.cache/rankwire-test/libfabric/lib/libfabric.so.1');

export const NO_LIBFABRIC_HEADERS =
  (!existsSync('/usr/include/rdma/fabric.h') || spawnSync('cc', ['--version']).status !== 0) &&
  'libfabric-dev and a C compiler';

/** For `describeIf(missing)`. */
export const LIBFABRICS = [
  {
    name: "the system's libfabric",
    library: 'libfabric.so.1',
    missing: !String(spawnSync('/sbin/ldconfig', ['-p']).stdout).includes('libfabric.so.1') && 'libfabric1',
  },
  {
    name: "conda-forge's libfabric",
    library: CONDA_LIBRARY,
    missing: !existsSync(CONDA_LIBRARY) && `${CONDA_LIBRARY}, which .ci/run installs`,
  },
];

/** Parameters that run ofi on the strict double, which this builds. */
export function strictLibfabric(demands: 'hardware' | 'plain') {
  const library = join(__dirname, `../../dist/doubles/strict-libfabric-${demands}.so`);
  const partial = `${library}.${process.pid}`;
  const flags = ['-shared', '-fPIC', '-Wall', '-Werror', '-Wl,-Bsymbolic', `-D${demands.toUpperCase()}`];
  mkdirSync(join(library, '..'), { recursive: true });
  execFileSync('cc', [...flags, join(__dirname, '../doubles/strict-libfabric.c'), '-o', partial]);
  renameSync(partial, library);
  return { transport_ofi_library: library, transport_ofi_provider: 'tcp;ofi_rxm' };
}
