import { runJob } from '../../support/job';
import { findFreePort } from '../../support/sockets';

// The launcher only starts the processes, and their ranks are not its own.
it('makes a job of processes that start in any order, and tells the others of a rank that ends in init()', async () => {
  const input = `127.0.0.1:${await findFreePort()}`;
  const { results } = await runJob({ size: 3, init: false, input }, async ({ rankwire, rank, input, require }) => {
    if (rank === 2) await require('node:timers/promises').setTimeout(100);
    const params = { bootstrap_tcp_address: input, bootstrap_tcp_rank: 2 - rank, bootstrap_tcp_size: 3 };
    const runtime = await rankwire.init({ params });
    const name = await require('./test/support/exercise').exercise(runtime, runtime.world);
    await runtime.close();
    const failing = rank === 0 ? { transport: 'ugni' } : {};
    const failure = await rankwire.init({ params: { ...params, ...failing } }).catch(({ message }) => message);
    return [runtime.world.rank, name, failure];
  });
  expect(results).toEqual([
    [2, 'shm', expect.stringMatching(/ugni is not available/)],
    [1, 'shm', expect.stringMatching(/rank 2 ended before/)],
    [0, 'shm', expect.stringMatching(/rank 2 ended before/)],
  ]);
});

it('refuses a wrong token, a doubled rank and another size by name, and lists who is missing', async () => {
  const input = `127.0.0.1:${await findFreePort()}`;
  const { ranks } = await runJob({ size: 1, init: false, input }, async ({ rankwire, input: address, assert }) => {
    const join = (rank, changes = {}) => {
      const settings = Object.entries({ address, rank, size: 2, token: 'secret', ...changes });
      return rankwire.init({
        params: Object.fromEntries(settings.map(([name, value]) => [`bootstrap_tcp_${name}`, value])),
      });
    };
    const fails = (joining, code, message) => assert.rejects(joining, { code, message });

    await fails(join(1, { timeout: 20 }), 'TIMEOUT', /rank 0 did not join.*ECONNREFUSED/);
    await Promise.all([
      fails(join(0, { size: 5, timeout: 1000 }), 'TIMEOUT', /ranks 1, 3-4 did not join within 1s/),
      fails(join(2, { size: 5 }), 'TIMEOUT', /ranks 1, 3-4 did not join/),
      fails(join(4, { size: 5, timeout: 500 }), 'TIMEOUT', /ranks 1, 3 did not join/),
    ]);

    const root = join(0);
    await fails(join(1, { token: 'other' }), 'REFUSED', /token is wrong.*bootstrap_tcp_token/);
    await fails(join(1, { size: 3 }), 'REFUSED', /rank 1 has bootstrap_tcp_size = 3, but rank 0 has 2/);
    await fails(join(0), 'REFUSED', /EADDRINUSE.*rank 0/);
    const runtimes = await Promise.all([root, join(1)]);
    await fails(join(1), 'REFUSED', /rank 1 has joined already/);
    assert.deepEqual(await Promise.all(runtimes.map(({ world }) => world.allreduce(1, { op: 'sum' }))), [2, 2]);
    await Promise.all(runtimes.map((runtime) => runtime.close()));

    await fails(join(0, { address: '0.0.0.0:1', token: 'auto' }), 'INVALID_PARAM', /token is required/);
    await fails(join(0, { address: 'nowhere' }), 'INVALID_PARAM', /host:port/);
    await fails(join(2), 'INVALID_PARAM', /less than bootstrap_tcp_size/);
    await fails(join('auto'), 'INVALID_PARAM', /bootstrap_tcp_rank must be set/);
  });
  expect(ranks[0].stderr).toMatch(/not know the token\n.*size = 3.*\n.*joined already/);
});

it.each([
  [0, {}],
  [2, {}],
  [2, { RANKWIRE_PORTABLE: '1' }],
])('an abort on rank %i ends every rank with its status, whatever they wait for (%j)', async (aborting, env) => {
  const input = { address: `127.0.0.1:${await findFreePort()}`, aborting };
  const options = { size: 3, init: false as const, keepGoing: true, input, env, timeout: 20_000 };
  const { ranks } = await runJob(options, async ({ rankwire, rank, input: { address, aborting } }) => {
    const params = { bootstrap_tcp_address: address, bootstrap_tcp_rank: rank, bootstrap_tcp_size: 3 };
    const runtime = await rankwire.init({ params });
    await runtime.world.barrier();
    if (rank === aborting) runtime.abort(7, 'the mesh is inverted');
    // These two wait for each other, so neither would notice the third one's end.
    if (rank === 1) await runtime.world.recv(new Uint8Array(1), { from: 2 - aborting });
    else runtime.world.recvSync(new Uint8Array(1), { from: 1 });
  });
  expect(ranks.map(({ code }) => code)).toEqual([7, 7, 7]);
  expect(ranks[1].stderr).toBe(`[rankwire] rank 1 ends, since rank ${aborting} aborted the job with status 7\n`);
});
