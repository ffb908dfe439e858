import { runJob } from '../../support/job';
import { LIBFABRICS } from '../../support/libfabric';
import { describeIf } from '../../support/requires';
import { createTwoHosts, missingNamespaces } from '../../support/two-hosts';

describeIf(missingNamespaces() || LIBFABRICS[0].missing)('a connection between two hosts', () => {
  it('falls to ofi, and carries messages and puts', async () => {
    const hosts = await createTwoHosts();
    const [first, second] = [hosts.onFirstHost, hosts.onSecondHost].map((words) => words.join(' '));
    const options = {
      init: { job: false },
      wrapper: ['sh', '-c', `[ "$RANKWIRE_RANK" = 0 ] && exec ${first} "$@"; exec ${second} "$@"`, 'sh'],
      params: { transport_ofi_provider: 'tcp', transport_ofi_interfaces: 'data' },
    };
    const { results } = await runJob(options, async ({ runtime, rank, assert, require }) => {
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
    }).finally(() => hosts.close());
    expect(results).toEqual(['ofi', 'ofi']);
  });
});
