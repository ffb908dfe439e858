import { existsSync } from 'node:fs';
import { needsForkProtection } from '../base/fork';
import type { Libfabric } from './library';

/** efa reads these once, at the first `fi_getinfo` of the process. A user's own values stay. */
export function setEfaDefaults(library: Libfabric, provider: string | null): void {
  if (provider !== 'efa' && !existsSync('/dev/infiniband')) return;
  // With its own shared memory on, it has no descriptor to sleep on; and ranks of one host have the shm transport.
  library.setenv('FI_EFA_ENABLE_SHM_TRANSFER', '0', 0);
  // Otherwise it aborts the process at the first fork.
  if (needsForkProtection(library)) library.setenv('FI_EFA_FORK_SAFE', '1', 0);
}
