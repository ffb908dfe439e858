import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { WIRE_VERSION } from '../../framework/peers/wire-version';
import { runJob } from '../support/job';
import { CLI, execute, missingCommand, MPICH, OPEN_MPI, rankCommand, ROOT } from '../support/launchers';
import { describeIf } from '../support/requires';

const { errorOfRank, HELLO, LAUNCHER_VARIABLES } = require('../released/wire-1');

const refusal = (who: string, theirs: number) =>
  `${who} speaks wire version ${theirs}, and this side version ${WIRE_VERSION}; use the same rankwire release on both`;

const today = rankCommand(({ init }) =>
  init().then(
    () => ({ rank: 0, outcome: 'joined' }),
    ({ code, message }) => ({ rank: 0, outcome: `${code} ${message}` }),
  ),
);
const later = [today[0], '--require', join(ROOT, 'test/doubles/later-release.js'), ...today.slice(1)];

async function outcomesOf(command: string[], env = {}): Promise<string[]> {
  return (await execute(command, env)).results.map(({ outcome }) => outcome).sort();
}

async function listenOnLoopback(onCall = (socket) => socket.end()) {
  const server = createServer(onCall).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { server, port: (server.address() as AddressInfo).port };
}

describe('rankwire run', () => {
  it('of the release is refused by a rank, even within a job of today', async () => {
    const env = { ...LAUNCHER_VARIABLES, RANKWIRE_RANK: '0' };
    const settings = Object.entries(env).map((pair) => pair.join('='));
    const expected = [`REFUSED bootstrap local failed: ${refusal('the launcher', 1)}`];
    expect(await outcomesOf(today, env)).toEqual(expected);
    expect(await outcomesOf([process.execPath, CLI, 'run', '-n', '1', 'env', ...settings, ...today])).toEqual(expected);
  });

  it('has a rank of the release name both versions', async () => {
    const { results } = await runJob({ size: 1, init: false }, () => ({ ...process.env }));
    expect(results[0].RANKWIRE_WIRE_VERSION).toBe(String(WIRE_VERSION));
    expect(errorOfRank(results[0])).toContain(`speaks wire version ${WIRE_VERSION}, and this rank version 1`);
  });

  it('of a later release is refused by a rank', async () => {
    const outcomes = await outcomesOf([
      process.execPath,
      CLI,
      'run',
      '-n',
      '1',
      'env',
      'RANKWIRE_WIRE_VERSION=99',
      ...today,
    ]);
    expect(outcomes).toEqual([`REFUSED bootstrap local failed: ${refusal('the launcher', 99)}`]);
  });
});

describeIf(missingCommand(MPICH))('under mpiexec', () => {
  it('a rank of the release and one of today each find the version of the other', async () => {
    const released = rankCommand((_, require) => ({ rank: 1, outcome: require('./test/released/wire-1').meetByPmi() }));
    const outcomes = await outcomesOf([MPICH, '-n', '1', ...today, ':', '-n', '1', ...released]);
    expect(outcomes).toEqual([WIRE_VERSION, `REFUSED ${refusal('rank 1', 1)}`]);
  });
});

describeIf(missingCommand(OPEN_MPI[0]))('under mpirun', () => {
  it('ranks of two releases refuse each other', async () => {
    expect(await outcomesOf([...OPEN_MPI, '-n', '1', ...today, ':', '-n', '1', ...later])).toEqual([
      `REFUSED ${refusal('rank 0', 99)}`,
      `REFUSED ${refusal('rank 1', 99)}`,
    ]);
  });
});

it('with bootstrap=tcp, a rank of another release is refused, and rank 0 says why it is missing', async () => {
  const { server, port } = await listenOnLoopback();
  await once(server.close(), 'close');
  const start = (command: string[], rank: number) =>
    execute(command, {
      RANKWIRE_MCA_bootstrap_tcp_address: `127.0.0.1:${port}`,
      RANKWIRE_MCA_bootstrap_tcp_rank: String(rank),
      RANKWIRE_MCA_bootstrap_tcp_size: '2',
      RANKWIRE_MCA_bootstrap_tcp_timeout: '60s',
    });
  const root = start(today, 0);
  expect((await start(later, 1)).results[0].outcome).toMatch(new RegExp(`^REFUSED .*${refusal('', 99)}`));
  // Rank 0 goes on waiting, so the rank can be started again from the right release.
  expect((await start(today, 1)).results[0].outcome).toBe('joined');
  expect((await root).stderr).toContain(refusal('', 99));
});

describe('a connection', () => {
  it('to a listener of the release is refused, and gives it the version', async () => {
    let heard: Promise<Buffer[]>;
    const { server, port } = await listenOnLoopback((socket) => (heard = once(socket.end(HELLO), 'data')));
    const { results } = await runJob({ size: 1, input: port }, ({ runtime, input }) =>
      runtime.connect({ port: input }).catch(({ code, message }) => `${code} ${message}`),
    ).finally(() => server.close());
    expect(results[0]).toMatch(new RegExp(`^REFUSED .*${refusal('', 1)}`));
    expect(JSON.parse(String(await heard))).toMatchObject({ rankwire: WIRE_VERSION });
  });

  it('from a caller of the release gets the version, and the listener warns once and goes on', async () => {
    const { results, ranks } = await runJob({ size: 1, input: HELLO }, async ({ runtime, require, input }) => {
      const { port } = await runtime.listen({ port: 0 });
      const call = () =>
        require('node:stream/consumers').text(require('node:net').connect(port, '127.0.0.1').end(input));
      const answers = [await call(), await call()];
      await runtime.connect({ port });
      return answers.map((answer) => JSON.parse(answer).rankwire);
    });
    expect(results[0]).toEqual([WIRE_VERSION, WIRE_VERSION]);
    expect(ranks[0].stderr.trim().split('\n')).toEqual([expect.stringContaining(refusal('', 1))]);
  });
});
