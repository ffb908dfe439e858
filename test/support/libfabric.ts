import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { buildDouble, NO_COMPILER } from './c';

const CONDA_LIBRARY = join(homedir(), '.cache/rankwire-test/libfabric/lib/libfabric.so.1');

export const NO_LIBFABRIC_HEADERS = NO_COMPILER || (!existsSync('/usr/include/rdma/fabric.h') && 'libfabric-dev');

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
  const library = buildDouble('libfabric', [`-D${demands.toUpperCase()}`]);
  return { transport_ofi_library: library, transport_ofi_provider: 'tcp;ofi_rxm' };
}
