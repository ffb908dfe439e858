import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PMIX } from '../../../components/bootstrap/pmix/client';
import { runJob } from '../../support/job';
import { CLI, execute, missingCommand, rankCommand } from '../../support/launchers';
import { describeIf } from '../../support/requires';
import { describeLauncher } from './launcher';

const RUN = [process.execPath, CLI, 'run'];

const joinOrReport = rankCommand(({ init }) =>
  init().then(
    ({ world }) => ({ rank: world.rank, size: world.size }),
    ({ code, message }) => ({ code, message }),
  ),
);

describeLauncher({
  name: 'local',
  launcher: RUN,
  passing: ['--mca', 'transport_shm_priority', '77'],
  keeping: ['--keep-going'],
});

describe('joining under rankwire run', () => {
  test.each(['exit 0', 'sleep 1; kill -9 $$'])(
    'fails with PEER_LOST when a rank does "%s" instead',
    async (instead) => {
      const wrapper = ['sh', '-c', `[ $RANKWIRE_RANK = 1 ] && { ${instead}; }; "$@"`, 'sh'];
      const { results } = await execute([...RUN, '--keep-going', '-n', '3', ...wrapper, ...joinOrReport]);
      expect(results).toEqual(
        [0, 2].map(() => ({ code: 'PEER_LOST', message: expect.stringContaining('rank 1 ended') })),
      );
    },
  );

  test('waits with timers running, for no longer than the timeout', async () => {
    const options = { init: false, params: { bootstrap_local_timeout: '300ms' }, mayFail: true };
    const { ranks } = await runJob(options, async ({ rank, rankwire }) => {
      if (rank === 1) await new Promise((resolve) => setTimeout(resolve, 60_000));
      let ticks = 0;
      setInterval(() => ticks++, 1);
      const { code, message } = await rankwire.init().catch((error) => error);
      console.log(code, ticks > 1, message);
      process.exit(2);
    });
    expect(ranks[0].stdout).toMatch(/^TIMEOUT true .*rank 1 did not join in 300ms/);
  });

  test('works behind a wrapper that replaces the inherited socket, as npm and tsx do', async () => {
    const relay = `require('child_process').spawn(process.argv[1], process.argv.slice(2), { stdio: [0, 1, 2, 'ipc'] })`;
    const { results } = await execute([...RUN, '-n', '2', process.execPath, '-e', relay, ...joinOrReport]);
    expect(results).toEqual([0, 1].map((rank) => ({ rank, size: 2 })));
  });

  test('starts a new world for each program that a wrapper runs, as under node --watch', async () => {
    const { results } = await execute([...RUN, '-n', '2', 'sh', '-c', '"$@" && "$@"', 'sh', ...joinOrReport]);
    expect(results).toEqual([0, 0, 1, 1].map((rank) => ({ rank, size: 2 })));
  });

  test("refuses a process that lacks the job's token", async () => {
    const { results } = await execute([...RUN, '-n', '2', 'env', `RANKWIRE_TOKEN=${'x'.repeat(32)}`, ...joinOrReport]);
    expect(results).toEqual(
      [0, 1].map(() => ({ code: 'UNREACHABLE', message: expect.stringContaining('it hung up') })),
    );
  });
});

describe('a launcher that cannot be talked to', () => {
  test.each([
    [{ SLURM_STEP_NUM_TASKS: '4' }, /SLURM_STEP_NUM_TASKS=4.*--mpi=pmix/],
    [{ PMI_FD: '99', PMI_RANK: '0', PMI_SIZE: '2' }, /descriptor 99/],
    [{ PMI_FD: '1', PMI_RANK: '2', PMI_SIZE: '2' }, /PMI_RANK is "2"/],
    [{ PMI_RANK: '0', PMI_SIZE: '2' }, /PMI_RANK=0/],
    [{ PMIX_NAMESPACE: 'job', RANKWIRE_MCA_bootstrap_pmix_library: 'libabsent.so' }, /libabsent.so.*install PMIx/],
  ])('is an error: %j', async (env, message) => {
    const { results } = await execute(joinOrReport, env);
    expect(results).toEqual([{ code: expect.stringMatching(/^UN/), message: expect.stringMatching(message) }]);
  });

  test('is ignored by bootstrap=singleton', async () => {
    const env = { SLURM_STEP_NUM_TASKS: '4', RANKWIRE_MCA_bootstrap: 'singleton' };
    expect(await execute(joinOrReport, env)).toMatchObject({ stderr: '', results: [{ rank: 0, size: 1 }] });
  });
});

const PMIX_HEADERS = `/usr/lib/${process.arch === 'x64' ? 'x86_64' : 'aarch64'}-linux-gnu/pmix2/include`;

describeIf(missingCommand('gcc') || (!existsSync(PMIX_HEADERS) && 'libpmix-dev is not installed'))(
  'the PMIx binding',
  () => {
    test('agrees with the headers', () => {
      const expressions = {
        procBytes: 'sizeof(pmix_proc_t)',
        procRank: 'offsetof(pmix_proc_t, rank)',
        valueBytes: 'sizeof(pmix_value_t)',
        valueData: 'offsetof(pmix_value_t, data.bo.bytes)',
        valueByteCount: 'offsetof(pmix_value_t, data.bo.size)',
        infoBytes: 'sizeof(pmix_info_t)',
        infoValue: 'offsetof(pmix_info_t, value)',
        typeBool: 'PMIX_BOOL',
        typeInt: 'PMIX_INT',
        typeUint32: 'PMIX_UINT32',
        typeByteObject: 'PMIX_BYTE_OBJECT',
        scopeGlobal: 'PMIX_GLOBAL',
        rankWildcard: 'PMIX_RANK_WILDCARD',
        notFound: 'PMIX_ERR_NOT_FOUND',
        operationSucceeded: 'PMIX_OPERATION_SUCCEEDED',
      };
      const prints = Object.values(expressions).map((expression) => `printf("%ld ", (long)(${expression}));`);
      const input = `#include <stddef.h>\n#include <stdio.h>\n#include <pmix.h>\nint main(void) { ${prints.join(' ')} }`;
      const folder = mkdtempSync(join(tmpdir(), 'rankwire-pmix-'));
      try {
        execFileSync('gcc', ['-I', PMIX_HEADERS, '-x', 'c', '-', '-o', join(folder, 'layout')], { input });
        const values = execFileSync(join(folder, 'layout'), { encoding: 'utf8' }).split(' ');
        expect(PMIX).toEqual(
          Object.fromEntries(Object.keys(expressions).map((key, index) => [key, Number(values[index])])),
        );
      } finally {
        rmSync(folder, { recursive: true });
      }
    });
  },
);

test('a rank that exits without close() ends cleanly while a peer is hanging up', async () => {
  const { status } = await runJob({ close: false }, async ({ world, rank, require }) => {
    const pid = Int32Array.of(process.pid);
    if (rank === 1) {
      await world.send(pid, { to: 0 });
      await world.recv(pid, { from: 0 });
      await new Promise((resolve) => setTimeout(resolve, 300));
      return;
    }
    await world.recv(pid, { from: 1 });
    await world.send(pid, { to: 1 });
    process.on('exit', () => {
      const pause = new Int32Array(new SharedArrayBuffer(4));
      while (require('node:fs').existsSync(`/proc/${pid[0]}`)) Atomics.wait(pause, 0, 0, 20);
    });
  });
  expect(status).toBe(0);
});

test("a value can be read while the launcher's answer to a fence is still unread", async () => {
  const { results } = await runJob({}, async ({ runtime, rank }) => {
    const { module: bootstrap } = runtime.registry.catalogues()[0].entries.find(({ module }) => module);
    bootstrap.put('greeting', `from ${rank}`);
    await bootstrap.fence();
    const fence = bootstrap.fence();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
    const greeting = bootstrap.get(1 - rank, 'greeting');
    await fence;
    return greeting;
  });
  expect(results).toEqual(['from 1', 'from 0']);
});
