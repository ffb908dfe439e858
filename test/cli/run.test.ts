import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { launch } from '../../components/launcher';
import { allowedCores } from '../../components/launcher/binding';
import { argumentsOfRank } from '../../components/launcher/node-options';
import { CLI, execute, rankwire, runShell } from '../support/launchers';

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

  test('runs several programs as one job with --mpmd, and otherwise passes a colon on', async () => {
    const show = (name) => ['sh', '-c', `echo ${name} $RANKWIRE_LOCAL_RANK/$RANKWIRE_LOCAL_SIZE $*`, 'sh'];
    const words = ['-n', '1', ...show('a'), ':', '-n', '2', ...show('b'), 'x'];
    const [several, one] = await Promise.all([
      rankwire('run', '--mpmd', ...words).done,
      rankwire('run', ...words).done,
    ]);
    expect(several.stdout.trim().split('\n').sort()).toEqual(['a 0/3', 'b 1/3 x', 'b 2/3 x']);
    expect(one.stdout).toMatch(/^a 0\/1 : -n 2 sh .* x\n$/);
  });

  test('opens the debugger of the chosen rank only, on a port of its own', async () => {
    const print = ['node', '--inspect-port=39229', '-p', 'require("inspector").url()?.split("/")[2]'];
    const { stdout } = await rankwire('run', '-n', '2', '--label', '--inspect-rank', '1', ...print).done;
    expect(stdout.trim().split('\n').sort()).toEqual(['[0] undefined', '[1] 127.0.0.1:39230']);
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
    ['--mpmd -n 1 true : false', /expected "-n RANKS PROGRAM" after a colon/],
    ['-n 2 --inspect-rank 2 node', /not a rank of this job/],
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

  test('binds each rank to a core of its own while there are enough', async () => {
    const { ranks } = await shell('taskset -p $$', { bindTo: 'core', capture: true });
    const [first, second] = ranks.map(({ stdout }) => BigInt(`0x${stdout.trim().split(' ').at(-1)}`));
    expect(first & second).toBe(allowedCores().length > 1 ? 0n : first);
  });

  test.each([
    ['--inspect app.js --inspect', '--inspect=9231 app.js --inspect'],
    ['--import tsx --inspect-brk=7000 app.ts', '--import tsx --inspect-brk=7002 app.ts'],
    ['--inspect=[::1]:7000 --inspect-port=0', '--inspect=[::1]:7002 --inspect-port=0'],
    ['--inspect=127.0.0.1 --inspect-publish-uid=http', '--inspect=127.0.0.1:9231 --inspect-publish-uid=http'],
  ])("adds the rank to the debugger's port in %s", (given, expected) => {
    expect(argumentsOfRank('tsx', given.split(' '), 2).join(' ')).toBe(expected);
  });

  test('leaves the arguments of a program that is only named like Node alone', () => {
    for (const command of ['./node.py', 'tsx.sh'])
      expect(argumentsOfRank(command, ['--inspect'], 2)).toEqual(['--inspect']);
  });

  test('runs quietly from a worker thread, and starts a rank that may read no file', async () => {
    const permission = process.allowedNodeEnvironmentFlags.has('--permission')
      ? '--permission'
      : '--experimental-permission';
    const options = { size: 1, args: [permission, '--no-warnings', '-p', '42'] };
    const source = `require(${JSON.stringify(join(CLI, '../..'))}).launch(${JSON.stringify(options)})`;
    const start = `new worker_threads.Worker(${JSON.stringify(source)}, { eval: true })`;
    expect(await execute([process.execPath, '-e', start])).toMatchObject({ stdout: '42\n', stderr: '' });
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
    { timeout: -1 },
    { bindTo: 'socket' },
    { alongside: [null] },
    { size: 4096, alongside: [{ size: 1 }] },
  ])('refuses %j', (bad) =>
    expect(shell('true', bad)).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
      message: expect.stringContaining(Object.keys(bad)[0]),
    }),
  );
});
