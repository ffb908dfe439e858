import { execute, missingCommand, MPICH, OPEN_MPI, rankCommand } from '../../support/launchers';
import { LIBFABRICS } from '../../support/libfabric';
import { describeIf } from '../../support/requires';
import { createTwoHosts, missingNamespaces } from '../../support/two-hosts';

const LOSS_TIMEOUT_MS = 2000;
const SETTINGS = {
  RANKWIRE_MCA_transport_ofi_provider: 'tcp',
  RANKWIRE_MCA_transport_ofi_interfaces: 'data',
};

describeIf(missingNamespaces() || missingCommand(MPICH) || missingCommand(OPEN_MPI[0]))('a job on two hosts', () => {
  let hosts;
  beforeEach(async () => (hosts = await createTwoHosts()));
  afterEach(() => hosts.close());

  const launchers = {
    mpiexec: (slots) => [
      MPICH,
      '-launcher',
      'ssh',
      '-launcher-exec',
      hosts.remoteShell,
      '-iface',
      'admin',
      '-hosts',
      slots,
    ],
    mpirun: (slots) => [
      ...OPEN_MPI,
      ...['--mca', 'plm_rsh_agent', hosts.remoteShell, '--host', slots],
      ...Object.keys(SETTINGS).flatMap((name) => ['-x', name]),
    ],
  };
  const run = async (launcher, ranksEach, body, env = {}) => {
    const command = [...launchers[launcher](hosts.slots(ranksEach)), '-n', String(2 * ranksEach), ...rankCommand(body)];
    const { status, stdout, stderr, results } = await execute([...hosts.onFirstHost, ...command], {
      ...SETTINGS,
      ...env,
    });
    if (status !== 0) throw new Error(`The job ended with status ${status}.\n${stdout}${stderr}`);
    return results;
  };

  test.each(Object.keys(launchers))('uses shm within a host and ofi between them, under %s', async (launcher) => {
    const results = await run(launcher, 2, async ({ init }, require) => {
      const runtime = await init();
      const { world } = runtime;
      const payloadOf = (rank) => Int32Array.from({ length: 300_000 }, (_, index) => index * 4 + rank);
      const exchangeWith = async (peer) => {
        const before = runtime.stats();
        const into = new Int32Array(300_000);
        await Promise.all([world.send(payloadOf(world.rank), { to: peer }), world.recv(into, { from: peer })]);
        require('node:assert').deepStrictEqual(into, payloadOf(peer));
        const sent = (name) =>
          runtime.stats()[`transport_${name}_fragments_sent`] > (before[`transport_${name}_fragments_sent`] ?? 0);
        return { route: world.transportTo(peer).name, counted: ['shm', 'ofi'].filter(sent) };
      };
      const result = { near: await exchangeWith(world.rank ^ 1), far: await exchangeWith(world.rank ^ 2) };
      await runtime.close();
      return { rank: world.rank, host: require('node:os').hostname(), ...result };
    });
    expect(results).toMatchObject(
      ['alpha', 'alpha', 'beta', 'beta'].map((host) => ({
        host,
        near: { route: 'shm', counted: ['shm'] },
        far: { route: 'ofi', counted: ['ofi'] },
      })),
    );
  });

  test.each(LIBFABRICS.filter(({ missing }) => !missing))(
    'needs no settings on $name, though both hosts have the same first address',
    async ({ library }) => {
      const env = {
        RANKWIRE_MCA_transport_ofi_library: library,
        RANKWIRE_MCA_transport_ofi_provider: 'auto',
        RANKWIRE_MCA_transport_ofi_interfaces: '',
      };
      const body = async ({ init }) => {
        const runtime = await init();
        const { rank } = runtime.world;
        const sending = runtime.world.send(new Uint8Array(1 << 20).fill(rank), { to: 1 - rank });
        const [{ data }] = await Promise.all([runtime.world.recvMessage(), sending]);
        await runtime.close();
        return { rank, last: data.at(-1) };
      };
      expect(await run('mpiexec', 1, body, env)).toMatchObject([{ last: 1 }, { last: 0 }]);
    },
  );

  test('reports PEER_LOST at both ends when the link is cut in mid-transfer', async () => {
    const env = { RANKWIRE_MCA_transport_ofi_loss_timeout: String(LOSS_TIMEOUT_MS) };
    const results = await run(
      'mpiexec',
      1,
      async ({ init }, require) => {
        const { world } = await init();
        const data = new Uint8Array(32 << 20);
        const transfer = () => (world.rank === 0 ? world.send(data, { to: 1 }) : world.recv(data, { from: 0 }));
        await transfer();
        let cutAt;
        if (world.rank === 1) {
          setTimeout(() => {
            require('node:child_process').execSync('ip link set dev data down');
            cutAt = Date.now();
          }, 5);
        }
        try {
          for (;;) await transfer();
        } catch ({ code }) {
          return { rank: world.rank, code, cutAt, lostAt: Date.now() };
        }
      },
      env,
    );
    expect(results).toMatchObject([{ code: 'PEER_LOST' }, { code: 'PEER_LOST' }]);
    // Well below the default of 10 s, with room for a loaded machine.
    for (const { lostAt } of results) expect(lostAt - results[1].cutAt).toBeLessThan(LOSS_TIMEOUT_MS + 5000);
  });

  test('lists what each rank tried when they have no transport in common', async () => {
    const results = await run('mpiexec', 1, async ({ init }) => {
      const params =
        process.env.PMI_RANK === '0' ? { transport: '^ofi,tcp' } : { transport_ofi_library: 'libabsent.so' };
      const { world } = await init({ params });
      const { code, message } = await world.send(new Uint8Array(1), { to: 1 - world.rank }).catch((error) => error);
      return { rank: world.rank, code, message };
    });
    expect(results.map(({ code }) => code)).toEqual(['UNREACHABLE', 'UNREACHABLE']);
    expect(results[0].message).toMatch(/shm does not reach it.*This side .*ofi: left out.*That side .*libabsent.so/);
  });
});
