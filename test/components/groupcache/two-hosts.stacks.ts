import { execute, missingCommand, MPICH, rankCommand } from '../../support/launchers';
import { describeIf } from '../../support/requires';
import { createTwoHosts, missingNamespaces } from '../../support/two-hosts';

describeIf(missingNamespaces() || missingCommand(MPICH))('four ranks that alternate between two hosts', () => {
  const runOnTwoHosts = async (transport, body) => {
    const hosts = await createTwoHosts();
    const remote = ['-launcher', 'ssh', '-launcher-exec', hosts.remoteShell, '-iface', 'admin'];
    const command = [...hosts.onFirstHost, MPICH, ...remote, '-hosts', hosts.slots(1), '-n', '4', ...rankCommand(body)];
    const { status, stderr, results } = await execute(command, {
      RANKWIRE_MCA_transport: transport,
      RANKWIRE_MCA_transport_ofi_provider: 'tcp',
      RANKWIRE_MCA_transport_ofi_interfaces: 'data',
    }).finally(() => hosts.close());
    if (status !== 0) throw new Error(`The job ended with status ${status}.\n${stderr}`);
    return results.map(({ result }) => result);
  };

  it('are split by host, though one transport joins them all', async () => {
    const results = await runOnTwoHosts('self,ofi', async ({ init }) => {
      const runtime = await init();
      const { rank } = runtime.world;
      const local = await runtime.world.splitByHost();
      const result = [local.rank, local.size, await local.allreduce(rank, { op: 'sum' })].join();
      await runtime.close();
      return { rank, result };
    });
    expect(results).toEqual(['0,2,2', '0,2,4', '1,2,2', '1,2,4']);
  });
});
