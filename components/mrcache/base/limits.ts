import { readFileSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { param } from '../../../config';
import { memlockLimit } from '../../../framework/platform/libc';

const CAP_IPC_LOCK = 1n << 14n;

export interface CacheLimits {
  readonly maxEntries: number;
  /** Of host memory. Null: what the process may lock, or no limit for a cache that pins nothing. */
  readonly maxBytes: number | null;
}

export const MAX_BYTES_PARAM = param.size({
  default: null,
  level: 'tuner',
  help: 'The most host memory that one cache keeps registered. Auto: RLIMIT_MEMLOCK, or half of the memory per core if that is less or the process is exempt.',
});

/** Registrations of collected buffers wait for a finalizer that may never run, so even an exempt process needs a bound. */
export function defaultByteLimit(): number {
  const share = Math.floor(totalmem() / availableParallelism() / 2);
  return isExemptFromMemlock() ? share : Math.min(share, memlockLimit());
}

/** The kernel honours CAP_IPC_LOCK only in the first user namespace, the one that maps every id. */
function isExemptFromMemlock(): boolean {
  try {
    const [, effective] = /^CapEff:\s*(\w+)/m.exec(readFileSync('/proc/self/status', 'latin1'))!;
    if (!(BigInt(`0x${effective}`) & CAP_IPC_LOCK)) return false;
    return /^\s*0\s+0\s+4294967295\s*$/.test(readFileSync('/proc/self/uid_map', 'latin1'));
  } catch {
    return false;
  }
}
