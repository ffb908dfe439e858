import { describeConformance } from '../../support/conformance';
import { cudaParams, NO_COMPILER } from '../../support/devices';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';

describeIf(NO_COMPILER)('device memory that a peer has open, on the stand-in driver', () => {
  describeConformance({ transport: 'shm', filter: '^devices:', params: { ...cudaParams(), mrcache: 'none' } });

  async function shareThenEnd({ runtime, world, rank, input, assert, require }) {
    const { counts } = require('./test/support/stand-in').standInOf(runtime);
    const buffer = runtime.allocDevice(2 ** 20);
    await (rank === 0 ? world.send(buffer, { to: 1 }) : world.recv(buffer));
    await world.barrier();
    if (rank === 1) {
      if (input === 'dies') process.kill(process.pid, 'SIGKILL');
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2500);
      await assert.rejects(world.recv(buffer, { from: 0 }), { code: 'PEER_LOST' });
      return counts().ipcMappings;
    }
    runtime.free(buffer);
    if (input === 'dies') await assert.rejects(world.recv(new Uint8Array(1), { from: 1 }), { code: 'PEER_LOST' });
    else await runtime.close({ timeout: 2000 });
    return counts().allocations;
  }

  it('is freed when that peer dies', async () => {
    const { results } = await runJob({ params: cudaParams(), input: 'dies', keepGoing: true }, shareThenEnd);
    expect(results[0]).toBe(0);
  });

  it('is left to the driver by an owner that closes while that peer is busy', async () => {
    const { results, ranks } = await runJob({ params: cudaParams(), input: 'is busy' }, shareThenEnd);
    expect([...results, ranks[0].stderr]).toEqual([1, 0, '']);
  });
});
