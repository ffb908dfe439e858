import { runJob } from '../../support/job';

const WAYS = [
  ["by Linux's calls", { params: { transport: 'tcp' } }],
  ['on the portable way', { env: { RANKWIRE_PORTABLE: '1' } }],
] as const;

/** One job, since each costs more than its checks. */
async function body({ runtime, world, rank, assert, require }) {
  const { countTcpSockets } = require('./test/support/sockets');
  const sleep = require('node:timers/promises').setTimeout;

  // Each rank calls both others before it makes any progress, and all but one socket of a pair must go.
  const before = countTcpSockets().connected;
  for (const other of [0, 1, 2]) world.transportTo(other);
  const name = await require('./test/support/exercise').exercise(runtime, world);
  while (countTcpSockets().connected > before + 2) await sleep(10);

  const [listener] = runtime.registry.catalogueOf({ name: 'transport' }).find('tcp').module.address.listeners;
  const call = () =>
    require('node:net')
      .connect(listener)
      .on('error', () => {})
      .resume();
  const hangUpOf = (socket) => new Promise((resolve) => socket.on('close', resolve));
  await hangUpOf(call().end('x'.repeat(128)));
  const silent = Array.from({ length: 80 }, call);
  await Promise.race(silent.map(hangUpOf));
  for (const socket of silent) socket.destroy();

  // Rank 2 stops reading. That holds back what rank 0 sends to it, and nothing else.
  const pids = new Int32Array(3);
  await world.allgather(Int32Array.of(process.pid), { into: pids });
  const [COUNT, data] = [100, new Uint8Array(200_000)];
  if (rank === 2) for (let i = 0; i < COUNT; i++) await world.recv(data, { from: 0 });
  if (rank === 1) await world.send((await world.recvMessage({ from: 0 })).data, { to: 0 });
  if (rank === 0) {
    process.kill(pids[2], 'SIGSTOP');
    let settled = 0;
    const sends = Array.from({ length: COUNT }, () => world.send(data, { to: 2 }).then(() => settled++));
    await Promise.all([world.send(data, { to: 1 }), world.recvMessage({ from: 1 })]);
    const settledMeanwhile = settled;
    process.kill(pids[2], 'SIGCONT');
    await Promise.all(sends);
    assert(settledMeanwhile < COUNT);
  }
  return [name, listener.host];
}

it.each(WAYS)(
  '%s, a pair ends with one socket, and neither strangers nor a stopped rank hold up the rest',
  async (_, way) => {
    const { results } = await runJob({ size: 3, ...way }, body);
    expect(results).toEqual([0, 1, 2].map(() => ['tcp', '127.0.0.1']));
  },
);

it('costs a job that shm serves no code and no port', async () => {
  await runJob({}, async ({ world, assert, require }) => {
    await world.barrier();
    assert.deepEqual(
      Object.keys(require.cache).filter((file) => /dist.*(tcp|sockets|tls)/.test(file.slice(process.cwd().length))),
      [],
    );
    assert.equal(require('./test/support/sockets').countTcpSockets().listening, 0);
  });
});
