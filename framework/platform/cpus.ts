import { statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { libc } from './libc';
import { readOrEmpty } from './system-files';

export const CPU_SET_BYTES = 1024;

/** What limits the CPU time of a process. It travels as JSON. */
export interface CpuLimits {
  /** Its affinity mask, in hexadecimal. */
  readonly affinity: string;
  /** For each control group that rations it: the group's inode, and how many CPUs' time it allows. */
  readonly quotas: readonly { readonly group: number; readonly cpus: number }[];
}

export function readCpuLimits(root = '/'): CpuLimits {
  const read = (...path: string[]) => readOrEmpty(join(root, ...path));
  const mask = /^Cpus_allowed:\s*(\S+)/m.exec(read('proc/self/status'))?.[1].replaceAll(',', '');
  const quotas = [];
  // A line is "0::path" for version 2, and "id:controllers:path" for version 1.
  for (const [, version1, path] of read('proc/self/cgroup').matchAll(/^\d+:((?:\w+,)*cpu(?:,\w+)*)?:(\/.*)$/gm)) {
    for (const group of withAncestors(path)) {
      const folder = join('sys/fs/cgroup', version1 ? 'cpu' : '', group);
      const [quota, period] = version1
        ? [read(folder, 'cpu.cfs_quota_us'), read(folder, 'cpu.cfs_period_us')]
        : read(folder, 'cpu.max').split(' ');
      if (Number(quota) > 0)
        quotas.push({ group: statSync(join(root, folder)).ino, cpus: Number(quota) / Number(period) });
    }
  }
  return { affinity: mask ?? (2n ** BigInt(availableParallelism()) - 1n).toString(16), quotas };
}

function withAncestors(path: string): string[] {
  return path === '/' ? [path] : [path, ...withAncestors(dirname(path))];
}

/** Whether a process can run all the time while `all` do, which are those of its host, itself included. */
export function hasCpuToItself(mine: CpuLimits, all: readonly CpuLimits[]): boolean {
  const ownMask = BigInt(`0x${mine.affinity}`);
  const rivals = all.map(({ affinity }) => BigInt(`0x${affinity}`)).filter((mask) => mask & ownMask);
  const shared = rivals.reduce((union, mask) => union | mask, 0n);
  const membersOf = (group: number) => all.filter(({ quotas }) => quotas.some((quota) => quota.group === group));
  return (
    rivals.length <= shared.toString(2).replaceAll('0', '').length &&
    mine.quotas.every(({ group, cpus }) => membersOf(group).length <= cpus)
  );
}

/** Moves this thread to another of the CPUs that it may use, if there is one. Its affinity ends as it began. */
export function leaveCpu(): void {
  const allowed = new Uint8Array(CPU_SET_BYTES);
  if (libc.schedGetAffinity(0, CPU_SET_BYTES, allowed) !== 0) return;
  const [others, cpu] = [allowed.slice(), libc.schedGetCpu()];
  others[cpu >> 3] &= ~(1 << (cpu & 7));
  if (libc.schedSetAffinity(0, CPU_SET_BYTES, others) === 0) libc.schedSetAffinity(0, CPU_SET_BYTES, allowed);
}
