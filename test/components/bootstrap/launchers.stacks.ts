import { CLI, execute, missingCommand, MPICH, OPEN_MPI, rankCommand } from '../../support/launchers';
import { describeIf } from '../../support/requires';
import { describeLauncher } from './launcher';

const SHIELD = ['sh', '-c', 'trap : USR1; "$@"; exit $?', 'sh'];
const SETTING = 'RANKWIRE_MCA_transport_shm_priority';

describeLauncher({
  name: 'pmi',
  launcher: [MPICH],
  passing: ['-genv', SETTING, '77'],
  keeping: ['-disable-auto-cleanup'],
  wrapper: SHIELD,
});

describeLauncher({
  name: 'pmix',
  launcher: OPEN_MPI,
  passing: ['-x', `${SETTING}=77`],
  keeping: ['--enable-recovery'],
});

const LAUNCHERS = { MPICH: [MPICH], 'Open MPI': OPEN_MPI, rankwire: [process.execPath, CLI, 'run'] };

describeIf(missingCommand(MPICH) || missingCommand(OPEN_MPI[0]))('a job inside a job', () => {
  const inner = rankCommand(async ({ init }) => ({ sum: await (await init()).world.allreduce(1, { op: 'sum' }) }));
  const outer = rankCommand(async ({ init }, require) => {
    const [command, ...args] = JSON.parse(process.env.INNER);
    const run = () => void require('node:child_process').spawnSync(command, args, { stdio: ['ignore', 1, 2] });
    run();
    await init();
    run();
  });

  test.each([
    ['MPICH', 'MPICH'],
    ['MPICH', 'Open MPI'],
    ['MPICH', 'rankwire'],
    ['rankwire', 'MPICH'],
  ])('has its own ranks under %s, started by a rank of %s before and after init()', async (inside, outside) => {
    const INNER = JSON.stringify([...LAUNCHERS[inside], '-n', '2', ...inner]);
    const { status, results } = await execute([...LAUNCHERS[outside], '-n', '1', ...outer], { INNER });
    expect([status, results]).toEqual([0, Array(4).fill({ sum: 2 })]);
  });
});
