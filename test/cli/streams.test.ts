import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import fc from 'fast-check';
import { MergedOutput } from '../../components/launcher/merged-output';
import { CLI, execute, missingCommand, programFolder, runShell } from '../support/launchers';
import { describeIf } from '../support/requires';

const { folder, program } = programFolder();
const RUN = `"${process.execPath}" "${CLI}" run`;
const shell = (command, env = {}) => execute(['sh', '-c', command], env);

test.concurrent.each([
  ['Node itself, with no rankwire', 'node', {}],
  ['a shell, on the portable way', 'sh', { RANKWIRE_PORTABLE: '1' }],
])('all that a rank wrote before process.exit() arrives, under %s', async (_name, command, env) => {
  const script = join(folder, `${command}.js`);
  const load = command === 'sh' ? `require(${JSON.stringify(join(CLI, '../..'))});` : '';
  writeFileSync(
    script,
    `${load} for (let i = 0; i < 3000; i++) console.log('x'.repeat(99)); console.error('y'.repeat(3e6)); process.exit()`,
  );
  await shell(`${RUN} -n 2 ${command === 'sh' ? `sh -c 'node $0; true'` : ''} ${script} > ${script}.log 2>&1`, env);
  const lengths = readFileSync(`${script}.log`, 'latin1')
    .split('\n')
    .map(({ length }) => length);
  expect(lengths.sort((a, b) => a - b)).toEqual([0, ...Array(6000).fill(99), 3e6, 3e6]);
});

test.concurrent('a prompt shows before its line ends, and holds up no other rank for long', async () => {
  const script =
    'if [ $RANKWIRE_RANK = 0 ]; then printf "name? "; read name; echo $name; else sleep 0.2; echo other; fi';
  const { child, printed, done } = runShell('-n 2', script);
  await printed('stdout', /name\? [^]*other|other[^]*name\? /);
  child.stdin.end('Ada\n');
  expect((await done).stdout).toMatch(/^(name\? \nother\n|other\nname\? )Ada\n$/);
});

test.concurrent('in a file, a line stays whole however long its rank pauses in it', async () => {
  const log = join(folder, 'paused.log');
  await shell(`${RUN} -n 2 sh -c 'printf "result: "; sleep 1.3; echo 42' > ${log}`);
  expect(readFileSync(log, 'utf8')).toBe('result: 42\nresult: 42\n');
});

test.concurrent('a reader that stops holds the ranks back', async () => {
  const { child, done } = runShell('-n 2', 'yes $(seq -s , 200) | head -c 20000000; echo finished >&2');
  let stderr = '';
  child.stderr.on('data', (bytes) => (stderr += bytes));
  await new Promise((resolve) => child.stdout.once('data', resolve));
  child.stdout.pause();
  await new Promise((resolve) => setTimeout(resolve, 400));
  expect(stderr).toBe('');
  child.stdout.resume();
  // The first rank's last line is unfinished, so a newline parts it from what follows.
  expect((await done).stdout.length).toBe(40_000_001);
});

test.concurrent(
  'a slow reader that goes away draws no error, whether the ranks are held back or have ended',
  async () => {
    const jobs = await Promise.all(
      ['yes', 'seq 20000'].map((rank) => shell(`${RUN} -n 2 ${rank} | (read line; sleep 0.3)`)),
    );
    expect(jobs.map(({ stderr }) => stderr)).toEqual(['', '']);
  },
);

test.concurrent('streams can be opened by name, and keep their order when they lead to one place', async () => {
  const script = 'echo a > /dev/stdout; echo b > /dev/stderr; echo c; echo d >&2';
  expect((await shell(`${RUN} -n 1 --label sh -c '${script}' 2>&1`)).stdout).toBe('[0] a\n[0] b\n[0] c\n[0] d\n');
});

describeIf(missingCommand('script'))('on a terminal', () => {
  test('ranks write to terminals of its size, and lose nothing', async () => {
    const ranks = `${RUN} -n 2 sh -c 'stty size <&1; seq 5000'`;
    const { stdout } = await execute(['script', '-qec', `stty rows 20 columns 70; ${ranks}`, '/dev/null']);
    expect([stdout.match(/^20 70\r/gm).length, stdout.match(/^\d+\r/gm).length]).toEqual([2, 10_000]);
  });
});

test.concurrent('a rank that is blocked when the job fails has lost none of its lines', async () => {
  const source = `if (rank === 0) for (let i = 0; i < 3000; i++) console.log('x'.repeat(99));
    world.barrierSync();
    if (rank === 1) process.exit(3);
    for (;;);`;
  const { status, stdout } = await shell(`${RUN} -n 2 ${program('blocked.mjs', source)}`);
  expect([status, stdout.length]).toEqual([3, 300_000]);
});

test('lines stay whole and in order however they are cut up, and however slow the reader is', () => {
  const pieces = fc.array(fc.tuple(fc.nat(2), fc.stringMatching(/^[x\n]{1,6}$/), fc.boolean()), { maxLength: 30 });
  const property = fc.property(pieces, (written) => {
    let merged = '';
    const unread = [];
    const write = (bytes, _encoding, done) => unread.push(done) && (merged += bytes);
    const output = new MergedOutput(new Writable({ write, highWaterMark: 4 }));
    const sinks = [0, 1, 2].map((rank) => output.add(String(rank)));
    for (const [rank, text, isRead] of written) {
      sinks[rank].write(Buffer.from(text));
      if (isRead) unread.shift()?.();
    }
    for (const sink of sinks) sink.write(Buffer.from('\n'));
    output.close();
    while (unread.length > 0) unread.shift()();
    for (const rank of sinks.keys()) {
      const expected = written.map(([from, text]) => (from === rank ? text : '')).join('');
      const lines = merged.split('\n').filter((line) => line[0] === String(rank));
      expect(lines.map((line) => line.slice(1))).toEqual(expected.split('\n'));
    }
  });
  fc.assert(property, { seed: 2718, numRuns: 300 });
});
