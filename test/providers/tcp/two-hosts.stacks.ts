import { createCertificate } from '../../support/certificates';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';
import { createTwoHosts, missingNamespaces } from '../../support/two-hosts';

/** The launcher only starts the processes: the even ones on the first host, and the odd ones on the second. */
async function onTwoHosts(options, body) {
  const hosts = await createTwoHosts();
  const [first, second] = [hosts.onFirstHost, hosts.onSecondHost].map((words) => words.join(' '));
  const wrapper = ['sh', '-c', `[ $((RANKWIRE_RANK % 2)) = 0 ] && exec ${first} "$@"; exec ${second} "$@"`, 'sh'];
  return (await runJob({ ...options, wrapper }, body).finally(() => hosts.close())).results;
}

describeIf(missingNamespaces())('between two hosts', () => {
  it('bootstrap=tcp makes a job without libfabric, and transportTo says what is missing', async () => {
    const results = await onTwoHosts({ size: 4, init: false }, async ({ rankwire, rank, require }) => {
      const runtime = await rankwire.init({
        params: {
          bootstrap_tcp_address: '10.77.0.1:7000',
          bootstrap_tcp_rank: rank,
          bootstrap_tcp_size: 4,
          bootstrap_tcp_token: 'secret',
          transport_ofi_library: 'libabsent.so',
        },
      });
      await require('./test/support/exercise').exercise(runtime, runtime.world);
      const [near, far] = [rank ^ 2, rank ^ 1].map((other) => runtime.world.transportTo(other));
      await runtime.world.barrier();
      await runtime.close();
      return [near.name, near.passedOver, far.name, far.passedOver];
    });
    const passedOver = [{ name: 'ofi', reason: expect.stringMatching(/cannot load libabsent.so/) }];
    expect(results).toEqual([0, 1, 2, 3].map(() => ['shm', undefined, 'tcp', passedOver]));
  });

  it('a connection opens no port of its own, outlasts a peer that stops reading, and is lost with its link', async () => {
    const init = { job: false, params: { transport_tcp_loss_timeout: '2s' } };
    const input = createCertificate('server', '10.77.1.1');
    const results = await onTwoHosts({ init, input }, async ({ runtime, rank, input, require }) => {
      const meet = (port, tls) =>
        require('./test/support/meet').meet(runtime, rank, { host: '10.77.1.1', port, token: 't', tls });
      const [idle, sending] = [await meet(7000, undefined), await meet(7001, rank === 0 ? input : { ca: input.cert })];
      const byPath = await require('./test/support/meet').meet(runtime, rank, { path: `${process.argv[2]}/socket` });
      const names = [idle, sending, byPath].map((connection) => connection.transportTo(1 - rank).name);
      const { listening } = require('./test/support/sockets').countTcpSockets();

      const data = new Uint8Array(1 << 20);
      if (rank === 1) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000);
      for (let i = 0; i < 12; i++) await (rank === 0 ? idle.send(data, { to: 1 }) : idle.recv(data));
      await idle.barrier();

      // No packet gets through, and neither kernel is told.
      const { execSync } = require('node:child_process');
      await require('node:timers/promises').setTimeout(100);
      if (rank === 1) execSync('ip address flush dev data');
      await require('node:timers/promises').setTimeout(100);
      await sending.send(data.subarray(0, 8), { to: 1 - rank });
      const errors = await Promise.all([idle.closed, sending.closed]);
      return [names, listening, errors.map(({ code, message }) => `${code} ${/stopped answering/.test(message)}`)];
    });
    const errors = ['PEER_LOST true', 'PEER_LOST true'];
    expect(results).toEqual([2, 0].map((listening) => [['tcp', 'tcp', 'tcp'], listening, errors]));
  }, 30_000);
});
