import { runJob } from '../../support/job';
import { LIBFABRICS } from '../../support/libfabric';
import { describeIf } from '../../support/requires';
import { createTwoHosts, missingNamespaces } from '../../support/two-hosts';

async function onTwoHosts(options, body) {
  const hosts = await createTwoHosts();
  const [first, second] = [hosts.onFirstHost, hosts.onSecondHost].map((words) => words.join(' '));
  const wrapper = ['sh', '-c', `[ "$RANKWIRE_RANK" = 0 ] && exec ${first} "$@"; exec ${second} "$@"`, 'sh'];
  return (await runJob({ ...options, init: { job: false }, wrapper }, body).finally(() => hosts.close())).results;
}

describeIf(missingNamespaces() || LIBFABRICS[0].missing)('a connection between two hosts', () => {
  it('falls to ofi, and carries messages and puts', async () => {
    const params = { transport_ofi_provider: 'tcp', transport_ofi_interfaces: 'data' };
    const results = await onTwoHosts({ params }, async ({ runtime, rank, assert, require }) => {
      const place = { host: '10.77.0.1', port: 7000, token: 'secret' };
      const connection = await require('./test/support/meet').meet(runtime, rank, place);
      const to = connection.peer;
      const sent = connection.send(Buffer.alloc(1 << 20, rank + 1), { to });
      const [{ data }] = await Promise.all([connection.recvMessage(), sent]);
      assert(Buffer.alloc(1 << 20, to + 1).equals(data));
      const window = await connection.allocateWindow(1);
      await window.put(Uint8Array.of(rank + 1), { to });
      await window.fence();
      assert.equal(window.local[0], to + 1);
      const { name } = connection.transportTo(to);
      await window.close();
      return name;
    });
    expect(results).toEqual(['ofi', 'ofi']);
  });

  it('reaches a side that has only ofi, near or far, and still gives other callers their own socket', async () => {
    const results = await onTwoHosts({}, async ({ rankwire, runtime, rank, require }) => {
      const place = { host: '10.77.0.1', port: 7000, token: 'secret' };
      const onlyOfi = await rankwire.init({ job: false, params: { transport: 'ofi,self' } });
      const call = (caller) => require('./test/support/meet').meet(caller, 1, place);
      const connections = [];
      if (rank === 0) {
        const near = await runtime.listen({ port: 0 });
        connections.push(await onlyOfi.connect({ port: near.port }));
        const far = await runtime.listen(place);
        for (let i = 0; i < 3; i++) connections.push(await far.accept());
      } else {
        for (const caller of [runtime, onlyOfi, runtime]) connections.push(await call(caller));
      }
      const names = connections.map((connection) => connection.transportTo(connection.peer).name);
      await connections.at(-1).barrier();
      await onlyOfi.close();
      return names;
    });
    expect(results).toEqual([
      ['ofi', 'tcp', 'ofi', 'tcp'],
      ['tcp', 'ofi', 'tcp'],
    ]);
  });
});
