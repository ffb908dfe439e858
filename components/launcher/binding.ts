import { readFileSync } from 'node:fs';
import { CPU_SET_BYTES } from '../../framework/platform/cpus';
import { checked, libc } from '../../framework/platform/libc';

type CpuSet = Uint8Array;

function currentAffinity(): CpuSet {
  const set = new Uint8Array(CPU_SET_BYTES);
  checked(libc.schedGetAffinity(0, CPU_SET_BYTES, set), 'sched_getaffinity');
  return set;
}

/** The cores that this process may use, each with its hardware threads. */
export function allowedCores(): CpuSet[] {
  const allowed = currentAffinity();
  const cores = new Map<string, CpuSet>();
  for (let cpu = 0; cpu < 8 * CPU_SET_BYTES; cpu++) {
    const [byte, bit] = [cpu >> 3, 1 << (cpu & 7)];
    if (!(allowed[byte] & bit)) continue;
    const siblings = readFileSync(`/sys/devices/system/cpu/cpu${cpu}/topology/thread_siblings_list`, 'latin1');
    if (!cores.has(siblings)) cores.set(siblings, new Uint8Array(CPU_SET_BYTES));
    cores.get(siblings)![byte] |= bit;
  }
  return [...cores.values()];
}

/** A process inherits the affinity of the thread that starts it, so it is bound before it has any threads of its own. */
export function withAffinity<T>(cpus: CpuSet, start: () => T): T {
  const before = currentAffinity();
  checked(libc.schedSetAffinity(0, CPU_SET_BYTES, cpus), 'sched_setaffinity');
  try {
    return start();
  } finally {
    libc.schedSetAffinity(0, CPU_SET_BYTES, before);
  }
}
