import { launch } from '../../components/launcher';
import { formatHangTable } from '../../components/launcher/hang-table';
import { programFolder, rankwire, runShell } from '../support/launchers';

const { program } = programFolder();

/** On a loaded machine a rank may answer too late, so this asks again until a table matches. */
async function askForTable({ child, printed }, pattern) {
  for (let count = 1; ; count++) {
    child.kill('SIGUSR2');
    const tables = (await printed('stderr', new RegExp(`(rankwire: [^]*){${count}}\\n$`))).split(/(?=rankwire: )/);
    if (pattern.test(tables.at(-1)) || count === 10) return tables.at(-1);
  }
}

test.concurrent(
  'SIGUSR2 shows what every rank waits for and lets the job go on, and Ctrl-C shows it again',
  async () => {
    const stuck = program(
      'stuck.mjs',
      `const byte = new Uint8Array(1);
    const odd = await world.split({ color: rank % 2, key: -rank });
    process.on('SIGUSR2', () => console.log('handled'));
    console.log('ready');
    if (rank === 0) world.batch([{ recv: byte, from: 2 }, { recv: byte, from: 1, tag: 3 }]).start().waitSync();
    if (rank === 1) await world.send(new Uint8Array(1 << 20), { to: 3, tag: 5 });
    if (rank === 2) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    if (rank === 3) await Promise.all([odd.recv(byte, { from: 1, tag: 7 }), world.recv(byte, { tag: 9 })]);
    world.barrierSync();`,
    );
    const job = rankwire('run', '-n', '5', stuck);
    const { child, lines, printed, done } = job;
    await lines(5);
    const table = await askForTable(job, /0 +recv.* [1-9]\d*\.\d s[^]*barrier[^]*\ncycle/);
    const rows = table.split('\n').map((row) => row.replace(/\d+\.\d s +\S*stuck.mjs/, 'AGE FILE').replace(/ +/g, ' '));
    expect(rows).toEqual([
      'rankwire: what the ranks are waiting for',
      ' rank call communicator peer tag age where',
      ' 0 recv world 2 any AGE FILE:5',
      ' recv world 1 3 AGE FILE:5',
      ' 1 send world 3 5 AGE FILE:6',
      ' 2 is computing, and does not answer',
      ' 3 recv world/split0:1 1 7 AGE FILE:8',
      ' recv world any 9 AGE FILE:8',
      ' 4 barrier world 0-3 AGE FILE:9',
      'cycle: rank 1 waits for 3 waits for 1',
      '',
    ]);
    await printed('stdout', /handled/);
    // Ctrl-C reaches the launcher twice under npx.
    child.kill('SIGINT');
    setImmediate(() => child.kill('SIGINT'));
    expect(await done).toMatchObject({ status: 130, stderr: expect.stringMatching(/were waiting for[^]*barrier/) });
  },
);

test.concurrent('a call that has been reported still settles, and SIGUSR2 kills no rank', async () => {
  const waiting = program(
    'waiting.mjs',
    `console.log('ready');
    if (rank === 0) await new Promise((resolve) => process.stdin.on('end', resolve).resume());
    if (rank === 0) await world.send(Uint8Array.of(1, 2), { to: 1 });
    else console.log((await world.recvMessage()).data.length);`,
  );
  const job = rankwire('run', '-n', '2', waiting);
  const { child, lines, done } = job;
  await lines(2);
  const table = /0 +waits in no call of rankwire\n +1 +recv/;
  expect(await askForTable(job, table)).toMatch(table);
  child.stdin.end();
  expect(await done).toMatchObject({ status: 0, stdout: 'ready\nready\n2\n' });
});

test.concurrent('a timeout ends the job with 124, and says which ranks never joined', async () => {
  const [cli, api] = await Promise.all([
    runShell('-n 3 --timeout 300ms', 'sleep 100').done,
    launch({ size: 1, command: 'sleep', args: ['100'], timeout: 10, capture: true }),
  ]);
  const table = /after 300ms\n.*\n +0-2 +has not called init\(\)\n$/;
  expect(cli).toMatchObject({ status: 124, stderr: expect.stringMatching(table) });
  expect(api).toMatchObject({ status: 124, failure: null, report: expect.stringContaining('has not called init()') });
});

test('a collective waits for the members of its communicator that are not in it', () => {
  const barrier = { call: 'barrier', communicator: '/dup0', members: [0, 2, 3], peer: 'all' as const, ageMs: 0 };
  const table = formatHangTable([[barrier], 'is computing', [barrier], 'has closed its runtime']);
  expect(table).toMatch(/0, 2 +barrier +world\/dup0 +3 [^]*no cycle: the waits lead to rank 3$/);
});
