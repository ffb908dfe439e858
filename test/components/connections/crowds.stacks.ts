import { runJob } from '../../support/job';

describe('a listener', () => {
  it('lets in 1,000 clients that call at once, even behind idle strangers', async () => {
    await runJob(
      { size: 1, params: { transport_shm_ring_size: 1 } },
      async ({ runtime, rankwire, assert, require }) => {
        const clients = await rankwire.init({ job: false });
        const { port } = await runtime.listen({ port: 0, token: 't' });
        const idle = Array.from({ length: 600 }, () =>
          require('node:net')
            .connect(port, '127.0.0.1')
            .on('error', () => {}),
        );
        await Promise.all(Array.from({ length: 1000 }, () => clients.connect({ port, token: 't' })));
        assert.equal(runtime.stats().peers_connected, 1000);
        for (const socket of idle) socket.destroy();
        await clients.close();
      },
    );
  });

  it('is back where it started after clients are killed in mid-transfer', async () => {
    await runJob({ size: 1, nodeArgs: ['--expose-gc'], timeout: 110_000 }, async ({ runtime, assert, require }) => {
      const { killClients, footprint } = require('./test/support/killed-clients');
      const listener = await runtime.listen({ port: 0 });
      const pool = runtime.alloc(1 << 20);
      await killClients(runtime, listener, pool, 2);
      const before = await footprint(runtime);
      await killClients(runtime, listener, pool, 10);
      assert.deepEqual((await footprint(runtime)).resources, before.resources);
      runtime.free(pool);
    });
  });
});
