import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runJob } from '../../support/job';

const ROOT = join(__dirname, '../../..');

it('runtime.pending() lists what is unsettled, oldest first, with peer, tag and age', async () => {
  await runJob({ size: 1 }, async ({ runtime, world, assert, require }) => {
    const received = world.recvMessage({ from: 0, tag: 7 });
    await require('node:timers/promises').setTimeout(50);
    const sent = world.send(new Uint8Array(1 << 20), { to: 0, tag: 8 });
    const [first, second, ...rest] = runtime.pending();
    assert.deepEqual(
      [first.operation, second.operation, rest],
      ['recv from rank 0, tag 7', 'send of 1048576 bytes to rank 0, tag 8', []],
    );
    assert(first.ageMs >= 45 && first.ageMs > second.ageMs);
    await Promise.all([
      received,
      sent,
      world.send(new Uint8Array(1), { to: 0, tag: 7 }),
      world.recvMessage({ tag: 8 }),
    ]);
    assert.deepEqual(runtime.pending(), []);
  });
});

it.each(['recvMessage', 'recvMessageSync'])(
  'report_signal shows a rank stuck in %s, and it carries on',
  async (call) => {
    const pids = [];
    let signalling;
    const { ranks } = await runJob(
      {
        input: call,
        params: { report_signal: 'SIGUSR2' },
        onSpawn: (_rank, pid) => pids.push(pid),
        onOutput(_rank, stream, lines) {
          if (stream === 'stdout') signalling = setInterval(() => process.kill(pids[1], 'SIGUSR2'), 50);
          else if (signalling && lines.includes('tag 7')) {
            clearInterval(signalling);
            signalling = null;
            process.kill(pids[0], 'SIGWINCH');
          }
        },
      },
      async ({ world, rank, input: call, require }) => {
        const reversed = world.subgroup([1, 0]);
        if (rank === 0) {
          const reported = require('node:events').once(process, 'SIGWINCH');
          await world.barrier();
          await Promise.all([
            reported.then(() => reversed.send(new Uint8Array(1), { to: 0, tag: 7 })),
            world.barrier(),
          ]);
          return;
        }
        await world.barrier();
        console.log('waiting');
        await reversed[call]({ from: 1, tag: 7 });
        await world.barrier();
      },
    ).finally(() => clearInterval(signalling));
    expect(ranks[1].stderr).toMatch(
      /rank 1 has 1 pending\n {2}recv from rank 1, tag 7 \(on world\/\S+, which is world rank 0\), for \d+\.\d s/,
    );
  },
);

it('the manual gives a remedy for every error code', () => {
  const read = (file) => readFileSync(join(ROOT, file), 'utf8');
  const found = (text, pattern) => [...text.matchAll(pattern)].map(([, code]) => code).sort();
  const codes = found(read('config/errors.ts'), /^ {2}'([A-Z_]+)',/gm);
  expect(codes).toContain('PEER_LOST');
  expect(found(read('docs/errors.md'), /^\| `([A-Z_]+)` +\|.+\|.+\|$/gm)).toEqual(codes);
});

it('rankwire bench runs the chosen case, and reports it as JSON', () => {
  const args = [join(ROOT, 'dist/cli/main.js'), 'bench', '--cases', 'latency-8B', '--json'];
  const report = JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8', timeout: 100_000 }));
  expect(report).toMatchObject({ transport: { name: 'shm' }, cases: [{ name: 'latency-8B' }] });
  expect(report.cases[0].ns).toBeGreaterThan(0);
  expect(report.stats.messaging_eager_sends).toBeGreaterThan(100);
});
