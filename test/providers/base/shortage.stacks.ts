import { LIBFABRICS } from '../../support/libfabric';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';

const few = { wrapper: ['prlimit', '--nofile=128'], params: { transport: 'shm' } };

describe('on shm, a rank that is short of descriptors', () => {
  it('fails the call that needs a new peer, and reaches that peer once it has some', async () => {
    await runJob(few, async ({ world, rank, assert, require }) => {
      if (rank === 1) {
        // Not before rank 0 has had its failures, since a call from here would be waiting for it.
        while (!require('node:fs').existsSync(`${process.argv[2]}/over`))
          await require('node:timers/promises').setTimeout(5);
        return assert.deepEqual((await world.recvMessage()).data, Uint8Array.of(2));
      }
      const shortage = { code: 'RESOURCE_EXHAUSTED', message: /rank 1.*ulimit -n/ };
      for (const left of [0, 1]) {
        const release = require('./test/support/descriptors').hoardDescriptors(left);
        await assert.rejects(world.send(Uint8Array.of(1), { to: 1 }), shortage);
        assert.throws(() => world.recvSync(new Uint8Array(1), { from: 1 }), shortage);
        release();
      }
      await world.send(Uint8Array.of(2), { to: 1 });
      require('node:fs').writeFileSync(`${process.argv[2]}/over`, '');
    });
  });

  it.each([0, 1, 2, 3, 4])('keeps a caller waiting with %i left, and loses none of its messages', async (left) => {
    const { ranks } = await runJob({ ...few, input: left }, async ({ world, rank, input, assert, require }) => {
      const [{ existsSync, mkdirSync }, { setTimeout }] = [require('node:fs'), require('node:timers/promises')];
      const marker = (name) => `${process.argv[2]}/${name}`;
      if (rank === 1) {
        while (!existsSync(marker('short'))) await setTimeout(5);
        for (const byte of [1, 2, 3]) await world.send(Uint8Array.of(byte), { to: 0 });
        return mkdirSync(marker('sent'));
      }
      const release = require('./test/support/descriptors').hoardDescriptors(input);
      mkdirSync(marker('short'));
      while (!existsSync(marker('sent'))) await setTimeout(5);
      await setTimeout(50);
      release();
      for (const byte of [1, 2, 3]) assert.equal((await world.recvMessage({ from: 1 })).data[0], byte);
    });
    expect(ranks[0].stderr).toMatch(/a peer has to wait.*ulimit -n/);
  });

  it('gives both ranks an error if the shortage does not end', async () => {
    await runJob(few, async ({ world, rank, assert, require }) => {
      const [{ existsSync, mkdirSync }, { setTimeout }] = [require('node:fs'), require('node:timers/promises')];
      const marker = `${process.argv[2]}/short`;
      if (rank === 1) {
        // Busy, so that it takes rank 0's call, and calls back, only now.
        while (!existsSync(marker));
        return assert.rejects(world.recvMessage({ from: 0 }), { code: 'PEER_LOST' });
      }
      await setTimeout(100);
      const receiving = world.recvMessage({ from: 1 });
      const release = require('./test/support/descriptors').hoardDescriptors();
      mkdirSync(marker);
      await assert.rejects(receiving, { code: 'RESOURCE_EXHAUSTED', message: /ulimit -n/ });
      release();
    });
  });

  it('tells the others of the collective that failed for it, once it can', async () => {
    await runJob(few, async ({ world, rank, assert, require }) => {
      const [{ existsSync, mkdirSync }, { setTimeout }] = [require('node:fs'), require('node:timers/promises')];
      const marker = `${process.argv[2]}/failed`;
      if (rank === 1) {
        while (!existsSync(marker)) await setTimeout(5);
        await assert.rejects(world.barrier(), { code: 'ABORTED', message: /ulimit -n/ });
      } else {
        const release = require('./test/support/descriptors').hoardDescriptors();
        await assert.rejects(world.barrier(), { code: 'RESOURCE_EXHAUSTED' });
        release();
        mkdirSync(marker);
      }
      assert.equal(await world.dup().allreduce(1, { op: 'sum' }), 2);
    });
  });
});

it('a limit on file size that leaves no room for a ring is named', async () => {
  await runJob({ ...few, wrapper: ['prlimit', '--fsize=65536'] }, async ({ world, rank, assert }) => {
    const sent = world.send(new Uint8Array(1), { to: 1 - rank });
    await assert.rejects(sent, { code: 'RESOURCE_EXHAUSTED', message: /ulimit -f/ });
  });
});

/** Two runtimes try to meet with ever more descriptors, so that each step of opening and connecting fails once. */
async function meetAfterShortages({ rankwire, input: transport, assert, require }) {
  const { hoardDescriptors, listDescriptors } = require('./test/support/descriptors');
  const others = ['shm', 'ofi', 'verbs', 'ugni'].filter((name) => name !== transport);
  const start = () => rankwire.init({ job: false, params: { transport: `^${others}` } });
  const [server, client] = [await start(), await start()];
  const listener = await server.listen({ port: 0 });
  const failures = [];
  const connect = () => client.connect({ port: listener.port, timeout: 300 });
  for (const left of transport === 'shm' ? [0, 2, 3, 4, 5, 6, 7, 8, 9, 10] : [0, 2, 3]) {
    const release = hoardDescriptors(left);
    failures.push(
      await connect().then(
        (connection) => connection.close(),
        ({ code }) => code,
      ),
    );
    release();
    await require('node:timers/promises').setTimeout(20);
  }
  assert.equal(failures[0], 'RESOURCE_EXHAUSTED');
  assert(!failures.includes('PEER_LOST'), String(failures));
  assert.equal((await client.connect({ port: listener.port })).transportTo(0).name, transport);
  await Promise.all([server.close(), client.close()]);
  assert.deepEqual(
    listDescriptors().filter((target) => target.includes('rankwire')),
    [],
  );
}

describe('runtimes that could not open a transport for want of descriptors open it later', () => {
  const options = { size: 1, init: false, wrapper: few.wrapper };
  it('on shm', () => runJob({ ...options, input: 'shm' }, meetAfterShortages));
  describeIf(LIBFABRICS[0].missing)('with libfabric', () => {
    it('on ofi', () =>
      runJob(
        { ...options, input: 'ofi', env: { ...process.env, FI_PROVIDER: 'tcp', FI_TCP_IFACE: 'lo' } },
        meetAfterShortages,
      ));
  });
});
