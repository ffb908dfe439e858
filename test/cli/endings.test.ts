import { programFolder, rankwire, runShell } from '../support/launchers';

const { program } = programFolder();

test.concurrent(
  'the rank that left first is blamed though it exits last, and the losses that follow take one line',
  async () => {
    const source = `try {
      await world.barrier();
      if (rank === 2) throw new Error('the cause');
      await world.recvMessage({ from: 2 });
    } finally {
      await runtime.close();
      if (rank === 2) await new Promise((resolve) => setTimeout(resolve, 300));
      if (rank === 2) process.on('exit', () => (process.exitCode = 7));
    }`;
    const { status, stderr } = await rankwire('run', '-n', '3', program('finally.mjs', source)).done;
    expect(status).toBe(7);
    expect(stderr).toMatch(
      /Error: the cause[^]*\nrankwire: ranks 0-1 then failed with PEER_LOST: rank 2 was lost.*\nrankwire: rank 2 exited with status 7, which/,
    );
    expect(stderr.match(/PEER_LOST/g)).toHaveLength(1);
  },
);

test.concurrent('a loss that no failure explains keeps its trace', async () => {
  const source = 'await world.barrier(); if (rank === 1) await world.recvMessage({ from: 0 });';
  const { status, stderr } = await rankwire('run', '-n', '2', program('early.mjs', source)).done;
  expect([status, stderr]).toEqual([1, expect.stringMatching(/rank 0 was lost[^]*early.mjs:1[^]*rank 1 exited/)]);
});

test.concurrent('a program behind a shell gets the kill timeout to tidy up in', async () => {
  const inner = 'trap "sleep 0.3; echo tidied; exit" TERM; echo ready; while :; do sleep 0.05; done';
  const { child, lines, done } = runShell('-n 1 --kill-timeout 100s', `sh -c '${inner}'; true`);
  await lines(1);
  child.kill('SIGTERM');
  expect(await done).toMatchObject({ status: 143, stdout: 'ready\ntidied\n' });
});
