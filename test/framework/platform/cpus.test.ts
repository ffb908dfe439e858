import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { hasCpuToItself, readCpuLimits } from '../../../framework/platform/cpus';

function limitsIn(files) {
  const root = mkdtempSync(join(tmpdir(), 'rankwire-cpus-'));
  try {
    for (const [path, text] of Object.entries({ 'proc/self/status': 'Cpus_allowed:\t00ff,0000000c\n', ...files })) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), text);
    }
    const { affinity, quotas } = readCpuLimits(root);
    return [affinity, ...quotas.map(({ cpus }) => cpus)];
  } finally {
    rmSync(root, { recursive: true });
  }
}

it('reads the quota of a control group and of those above it, in either version', () => {
  expect(
    limitsIn({
      'proc/self/cgroup': '0::/pod/app/task\n',
      'sys/fs/cgroup/pod/app/task/cpu.max': 'max 100000\n',
      'sys/fs/cgroup/pod/app/cpu.max': '150000 100000\n',
      'sys/fs/cgroup/cpu.max': '200000 50000\n',
    }),
  ).toEqual(['00ff0000000c', 1.5, 4]);
  expect(
    limitsIn({
      'proc/self/cgroup': '3:cpuset:/other\n2:cpu,cpuacct:/docker/outside\n0::/\n',
      'sys/fs/cgroup/cpu/docker/cpu.cfs_quota_us': '-1\n',
      'sys/fs/cgroup/cpu/cpu.cfs_quota_us': '50000\n',
      'sys/fs/cgroup/cpu/cpu.cfs_period_us': '100000\n',
    }),
  ).toEqual(['00ff0000000c', 0.5]);
  expect(limitsIn({})).toEqual(['00ff0000000c']);
});

const rank = (affinity, group = 0, cpus = 0) => ({ affinity, quotas: group ? [{ group, cpus }] : [] });

it.each([
  ['bound to a CPU each', [rank('1'), rank('2')], true],
  ['bound to one CPU', [rank('1'), rank('1')], false],
  ['three on two CPUs', [rank('3'), rank('3'), rank('3')], false],
  ['beside two that share a CPU', [rank('100000000'), rank('1'), rank('1')], true],
  ['two under a quota of 1.5', [rank('ff', 7, 1.5), rank('ff', 7, 1.5)], false],
  ['each under its own quota of 1', [rank('ff', 7, 1), rank('ff', 8, 1)], true],
])('knows whether the first of ranks %s has a CPU to itself', (_, ranks, expected) => {
  expect(hasCpuToItself(ranks[0], ranks)).toBe(expected);
});
