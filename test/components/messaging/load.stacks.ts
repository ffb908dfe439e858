import { readFileSync } from 'node:fs';
import { runJob } from '../../support/job';

it('finishes an all-to-all and 1,000 barriers with 32 ranks on two cores', async () => {
  const allowed = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))![1];
  const wrapper = ['taskset', '--cpu-list', `${allowed},${Number(allowed) + 1}`];
  const { results } = await runJob({ size: 32, wrapper, timeout: 110_000 }, async ({ world, rank, assert }) => {
    const start = process.cpuUsage();
    const into = new Int32Array(32);
    await world.alltoall(
      new Int32Array(32).map((_, to) => 32 * rank + to),
      { into },
    );
    assert.deepEqual(
      into,
      new Int32Array(32).map((_, from) => 32 * from + rank),
    );
    for (let round = 0; round < 500; round++) await world.barrier();
    for (let round = 0; round < 500; round++) world.barrierSync();
    const { user, system } = process.cpuUsage(start);
    return (user + system) / 1e6;
  });
  // Ranks that spun through their time slices would take minutes.
  expect(results.reduce((sum, seconds) => sum + seconds)).toBeLessThan(60);
});
