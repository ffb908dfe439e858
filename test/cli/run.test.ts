import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { launch } from '../../components/launcher';
import { CLI } from '../support/launchers';

function rankwire(...args) {
  const child = spawn(process.execPath, [CLI, ...args]);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (bytes) => (output[name] += bytes));
  const done = once(child, 'close').then(([status]) => ({ status, ...output }));
  const lines = async (count) => {
    while (output.stdout.split('\n').length <= count) await once(child.stdout, 'data');
    return output.stdout.trim().split('\n');
  };
  return { child, done, lines };
}

const runShell = (options, script) => rankwire('run', ...options.split(' '), 'sh', '-c', script);

async function gone(pid) {
  for (;;) {
    try {
      if (/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'latin1'))) return true;
    } catch {
      return true;
    }
    await setTimeout(20);
  }
}

describe('rankwire run', () => {
  test("leaves the program's arguments alone and gives standard input to rank 0", async () => {
    const { child, done } = rankwire(
      'run',
      '-np',
      '2',
      '--label',
      'sh',
      '-c',
      'echo "$*" $(cat)',
      'sh',
      '--mca',
      'a',
      'b',
      '-np',
    );
    child.stdin.end('typed');
    const { status, stdout } = await done;
    expect([status, stdout.trim().split('\n').sort()]).toEqual([0, ['[0] --mca a b -np typed', '[1] --mca a b -np']]);
  });

  test('keeps lines whole, even a last one without a newline', async () => {
    const script = 'for i in 1 2 3 4; do printf $RANKWIRE_RANK; sleep 0.02; done; echo; printf end$RANKWIRE_RANK';
    const { stdout } = await runShell('-n 3', script).done;
    expect(stdout.split('\n').sort()).toEqual(['0000', '1111', '2222', 'end0', 'end1', 'end2']);
  });

  test('loses no output to a slow reader', async () => {
    const { child, done } = runShell('-n 2', 'seq 100000');
    child.stdout.pause();
    await setTimeout(700);
    child.stdout.resume();
    expect((await done).stdout.split('\n')).toHaveLength(200_001);
  });

  test("ends the job when a rank fails, and returns that rank's status", async () => {
    const { status, stderr } = await runShell('-n 3', '[ $RANKWIRE_RANK = 1 ] && exit 7; sleep 100').done;
    expect([status, stderr]).toEqual([7, 'rankwire: rank 1 exited with status 7, which ended the job\n']);
  });

  test('lets survivors go on with --keep-going', async () => {
    const script = '[ $RANKWIRE_RANK = 0 ] && kill -9 $$; sleep 0.5; echo survived';
    expect(await runShell('-n 2 --keep-going', script).done).toMatchObject({ status: 137, stdout: 'survived\n' });
  });

  test('forwards a signal, then kills a rank that ignores it', async () => {
    const script = 'trap "echo caught" INT; echo ready; while :; do sleep 0.05; done';
    const { child, done, lines } = runShell('-n 2 --kill-timeout 1s', script);
    await lines(2);
    child.kill('SIGINT');
    expect(await done).toMatchObject({ status: 130, stdout: 'ready\nready\ncaught\ncaught\n' });
  });

  test('takes its ranks and their children with it when killed', async () => {
    const { child, lines } = runShell('-n 2', 'trap "" TERM HUP; sleep 100 & sleep 0.2; echo $!; echo $$; wait');
    const pids = await lines(4);
    child.kill('SIGKILL');
    expect(await Promise.all(pids.map(gone))).toEqual([true, true, true, true]);
  });

  test('ends the job when its reader goes away', async () => {
    const { child, done, lines } = runShell('-n 2', 'while :; do echo y; done');
    await lines(1);
    child.stdout.destroy();
    expect(await done).toMatchObject({ status: 143, stderr: '' });
  });

  test.each([
    ['-n 0 app.js', /1 or more/],
    ['-n 99999 true', /from 1 to 4096/],
    ['-n 2 missing.js', /missing.js does not exist/],
    ['-n 2 no-such-program', /cannot start no-such-program/],
    ['-n 2 /dev/null/program', /^rankwire: .*cannot start .*ENOTDIR/],
    ['-n 2 --mca transport', /a name and a value/],
  ])('refuses %s', async (args, message) => {
    expect(await rankwire('run', ...args.split(' ')).done).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(message),
    });
  });
});

describe('launch', () => {
  const shell = (script, options) => launch({ size: 2, command: 'sh', args: ['-c', script], ...options });

  test("captures each rank's output and status", async () => {
    const job = await shell('echo $X; echo $RANKWIRE_SIZE >&2; exit $RANKWIRE_RANK', {
      capture: true,
      keepGoing: true,
      env: { X: 'x' },
    });
    expect(job).toMatchObject({
      status: 1,
      failure: { rank: 1 },
      ranks: [0, 1].map((rank) => ({ rank, status: rank, stdout: 'x\n', stderr: '2\n' })),
    });
  });

  test('ends the job when its signal aborts', async () => {
    const controller = new AbortController();
    const job = await shell('echo up; sleep 100', { signal: controller.signal, onOutput: () => controller.abort() });
    expect(job).toMatchObject({ status: 143, failure: null });
  });

  test('does not wait for a daemon that holds the output open', async () => {
    const { ranks } = await shell('setsid sleep 100 & sleep 0.3; echo $!', { size: 1, capture: true });
    expect(process.kill(Number(ranks[0].stdout))).toBe(true);
  });

  test('takes parameters in every form that init does', async () => {
    const params = {
      transport: { select: ['shm', 'self'], shm: { eagerLimit: '4k', mrcache: null } },
      mrcache: undefined,
    };
    const args = [CLI, 'info', 'transport', 'shm', '--changed', '--json'];
    const { ranks } = await launch({ size: 1, args, params, capture: true });
    expect(ranks[0].stderr).toBe('');
    expect(JSON.parse(ranks[0].stdout).params).toMatchObject([
      { name: 'transport_shm_eager_limit', value: 4096, source: 'command-line' },
      { name: 'transport_shm_mrcache', value: null, source: 'command-line' },
    ]);
  });

  test.each([
    { size: 1.5 },
    { args: 'app.js' },
    { command: '' },
    { params: 'a' },
    { params: [1] },
    { signal: 1 },
    { env: 'A=1' },
    { cwd: 5 },
    { keepGoing: 'false' },
    { onOutput: 1 },
    { onSpawn: 1 },
  ])('refuses %j', (bad) =>
    expect(shell('true', bad)).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
      message: expect.stringContaining(Object.keys(bad)[0]),
    }),
  );
});
