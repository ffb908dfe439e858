import { execute, missingCommand, MPICH, rankCommand } from '../../support/launchers';
import { describeIf } from '../../support/requires';
import { createTwoHosts, missingNamespaces } from '../../support/two-hosts';

describeIf(missingNamespaces() || missingCommand(MPICH))('four ranks that alternate between two hosts', () => {
  it('are split by host, though one transport joins them all', async () => {
    const body = async ({ init }) => {
      const runtime = await init({ params: { transport: 'self,tcp', transport_tcp_interfaces: 'data' } });
      const { rank } = runtime.world;
      const local = await runtime.world.splitByHost();
      const place = [local.rank, local.size, await local.allreduce(rank, { op: 'sum' })].join();
      await runtime.close();
      return { rank, place };
    };
    const hosts = await createTwoHosts();
    const remote = ['-launcher', 'ssh', '-launcher-exec', hosts.remoteShell, '-iface', 'admin'];
    const command = [...hosts.onFirstHost, MPICH, ...remote, '-hosts', hosts.slots(1), '-n', '4', ...rankCommand(body)];
    const { status, stderr, results } = await execute(command).finally(() => hosts.close());
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    expect(results.map(({ place }) => place)).toEqual(['0,2,2', '0,2,4', '1,2,2', '1,2,4']);
  });
});
