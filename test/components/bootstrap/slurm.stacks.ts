import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execute, programFolder, rankCommand } from '../../support/launchers';
import { describeIf } from '../../support/requires';
import { missingSlurm, startSlurm } from '../../support/slurm';

const { folder } = programFolder();

/** The last rank does what `FATE` says, and the others wait for a while, or for its loss. */
const fated = rankCommand(async ({ init }) => {
  const { FATE, SLURM_PROCID } = process.env;
  if (FATE === 'never joins' && SLURM_PROCID === '2') process.exit(5);
  const runtime = await init();
  const { world } = runtime;
  await world.barrier();
  if (world.rank === 2 && FATE === 'aborts') runtime.abort(3, 'the mesh is inverted');
  if (world.rank === 2) process.kill(process.pid, 'SIGKILL');
  const { code } = await world.recvMessage({ from: 2 }).catch((error) => error);
  await new Promise((resolve) => setTimeout(resolve, Number(process.env.LINGER ?? 60_000)));
  return { code, survivors: (await world.shrink()).size };
});

describeIf(missingSlurm())('under Slurm on two nodes', () => {
  let slurm;
  beforeAll(async () => (slurm = await startSlurm()));
  afterAll(() => slurm?.close());
  const srun = (options, command, env = {}) => execute([...slurm.srun, ...options.split(' '), ...command], env);

  test.each(['pmi2', 'pmix'])(
    'a job under %s knows its nodes, carries long values and writes one timeline',
    async (mpi) => {
      const file = join(folder, `${mpi}.json`);
      const body = rankCommand(async ({ init }) => {
        const runtime = await init();
        const { world, localRank, localSize } = runtime;
        const { rank, size } = world;
        const { module: bootstrap } = runtime.registry.catalogues()[0].entries.find(({ module }) => module);
        // Slurm takes a PMI request in one read of 1,024 bytes.
        bootstrap.put('long', 'address '.repeat(1000));
        await bootstrap.fence();
        const into = new Int32Array(1);
        await world.sendrecv(Int32Array.of(rank), { to: (rank + 1) % size, into });
        const { length } = bootstrap.get(into[0], 'long');
        await runtime.close();
        return { rank, localRank, localSize, length };
      });
      const { status, results, stderr } = await srun(`--mpi=${mpi} -n 3`, body, { RANKWIRE_MCA_trace_file: file });
      expect([status, stderr]).toEqual([0, expect.stringContaining('holds 3 calls')]);
      expect(results).toEqual([
        { rank: 0, localRank: 0, localSize: 2, length: 8000 },
        { rank: 1, localRank: 1, localSize: 2, length: 8000 },
        { rank: 2, localRank: 0, localSize: 1, length: 8000 },
      ]);
      expect(JSON.parse(readFileSync(file, 'utf8')).traceEvents.filter(({ ph }) => ph === 'f')).toHaveLength(3);
    },
  );

  test('an abort ends the job, and pmix keeps its status', async () => {
    const jobs = await Promise.all(['pmi2', 'pmix'].map((mpi) => srun(`--mpi=${mpi} -n 3`, fated, { FATE: 'aborts' })));
    expect(jobs).toMatchObject([
      { status: 137, results: [] },
      { status: 3, results: [] },
    ]);
  });

  test("the manual's recipe keeps the survivors of a death", async () => {
    const { results } = await srun('--mpi=pmi2 --kill-on-bad-exit=0 --wait=0 -n 3', fated, { LINGER: '1000' });
    expect(results).toEqual(Array(2).fill({ code: 'PEER_LOST', survivors: 2 }));
  });

  test.each(['pmi2', 'pmix'])(
    'a rank that never joins ends the job under %s with -K1, and otherwise does not',
    async (mpi) => {
      const env = { FATE: 'never joins' };
      const timeout = { RANKWIRE_MCA_bootstrap_pmi_timeout: '1s', RANKWIRE_MCA_bootstrap_pmix_timeout: '1s' };
      const [killed, waited] = await Promise.all([
        srun(`--mpi=${mpi} -K1 -n 3`, fated, env),
        srun(`--mpi=${mpi} -n 3`, fated, { ...env, ...timeout }),
      ]);
      expect(killed.status).toBeGreaterThan(0);
      expect(waited.stderr).toContain('not all ranks joined in 1s');
    },
  );
});
