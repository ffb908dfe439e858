import { cudaParams, NO_COMPILER } from '../../support/devices';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';

// The stand-in ends a process that frees memory which a peer has open, so every job here checks that too.
describeIf(NO_COMPILER)('device memory between the ranks of one host, on the stand-in driver', () => {
  it('is copied from device to device, opened once, and closed before it is freed', async () => {
    await runJob({ params: cudaParams() }, async ({ runtime, world, rank, rankwire, assert, require }) => {
      const gpu = require('./test/support/stand-in').standInOf(runtime);
      const { costOf, counts, driver, upload, download, pattern } = gpu;
      const { types } = rankwire;
      const [size, peer] = [2 ** 20, 1 - rank];
      const into = runtime.allocDevice(size);
      const exchange = (data, sent = {}, received = {}) =>
        costOf(() => Promise.all([world.send(data, { to: peer, ...sent }), world.recv(into, received)]));
      const trade = () => world.sendrecv(new Uint8Array(1), { to: peer, into: new Uint8Array(1) });
      const settle = () => trade().then(trade);

      let source = upload(pattern(size, rank));
      await exchange(source);
      await settle();
      assert.equal(counts().ipcMappings, 1);
      const again = await exchange(source.subarray(3));
      assert.deepEqual([again.hostBytes, again.copies, again.ipcOpens], [0, 1, 0]);
      assert.ok(download(into.subarray(0, size - 3)).equals(pattern(size, peer).subarray(3)));
      assert.equal(runtime.stats().transport_shm_mrcache_hits, 1);

      const [address, allocated] = [source.pointer, runtime.stats().accelerators_device_bytes];
      runtime.free(source);
      assert.equal(runtime.stats().accelerators_device_bytes, allocated);
      await settle();
      assert.deepEqual([counts().ipcMappings, runtime.stats().accelerators_device_bytes], [0, allocated - size]);
      source = upload(pattern(size, rank + 2));
      assert.equal(source.pointer, address);
      assert.equal((await exchange(source)).ipcOpens, 1);
      assert.ok(download(into).equals(pattern(size, peer + 2)));

      // A strided message is packed on its device, and unpacked from there.
      const type = types.vector({ count: size / 8, blockLength: 1, stride: 2, of: types.float32 });
      await exchange(source, { type }, { type, base: 4 });
      const strided = await exchange(source, { type }, { type, base: 4 });
      assert.deepEqual([strided.hostBytes, strided.launches, strided.ipcOpens], [0, 2, 0]);
      const expected = pattern(size, peer + 2);
      runtime.typerep.copy(pattern(size, peer + 2), expected, { type, targetBase: 4 });
      assert.ok(download(into).equals(expected));

      const window = await world.createWindow(into.subarray(512));
      const back = runtime.allocDevice(8192);
      const direct = await costOf(async () => {
        await window.put(source.subarray(0, 8192), { to: peer, offset: 100 });
        await window.get(back, { from: peer, offset: 100 });
        await window.fence();
      });
      assert.deepEqual([direct.hostBytes, direct.copies, direct.ipcOpens], [0, 2, 1]);
      assert.ok(download(back).equals(pattern(8192, rank + 2)));
      assert.ok(download(into.subarray(612, 612 + 8192)).equals(pattern(8192, peer + 2)));
      await window.close();
      assert.equal(runtime.stats().rma_ipc_staged, 0);

      const managed = upload(pattern(size, rank + 4), { managed: true });
      for (let i = 0; i < 2; i++) assert.equal((await exchange(managed)).hostBytes, 2 * size);
      assert.ok(download(into).equals(pattern(size, peer + 4)));
      assert.deepEqual([runtime.stats().rma_ipc_refusals, runtime.stats().rma_ipc_staged], [1, 2]);

      const foreign = driver.get('cuMemAlloc', size);
      const wrapper = runtime.wrapDevice(foreign, size);
      assert.equal((await exchange(wrapper)).hostBytes, 0);
      runtime.free(wrapper);
      await settle();
      driver.call('cuMemFree', foreign);

      await runtime.close();
      assert.deepEqual([counts().ipcMappings, counts().allocations], [0, 0]);
    });
  });

  it('keeps mappings that are in use in a full cache, and waits for peers when memory runs out', async () => {
    const params = { ...cudaParams(), mrcache: 'array', mrcache_array_size: 1 };
    const env = { STAND_IN_CUDA_FAULT: '16-MiB', STAND_IN_CUDA_SEED: '1' };
    await runJob({ params, env }, async ({ runtime, world, rank, assert, require }) => {
      const { upload, download, pattern, occupy, counts } = require('./test/support/stand-in').standInOf(runtime);
      const size = 2 ** 21;
      for (let round = 0; round < 3; round++) {
        const buffers = [0, 1, 2].map((tag) => upload(pattern(size, rank === 0 ? round + tag : 99)));
        if (rank === 0) await Promise.all(buffers.map((buffer, tag) => world.send(buffer, { to: 1, tag })));
        else {
          occupy(0, 10);
          await Promise.all(buffers.map((buffer, tag) => world.recv(buffer, { tag })));
          buffers.forEach((buffer, tag) => assert.ok(download(buffer).equals(pattern(size, round + tag))));
          assert.ok(counts().ipcMappings <= 1);
        }
        for (const buffer of buffers) runtime.free(buffer);
        runtime.free(runtime.allocDevice(15 * 2 ** 20));
        await world.barrier();
      }
    });
  });

  it.each([
    ['the driver refuses to open it', 'no-ipc', {}, 1, /^$/],
    ['it reads wrongly', 'bad-ipc', {}, 1, /a sample of it read wrongly/],
    ['that is turned off', '', { rma_ipc_minimum: 'inf' }, undefined, /^$/],
  ])('goes through the host where %s', async (_, fault, params, refusals, warning) => {
    const options = { params: { ...cudaParams(), ...params }, env: { STAND_IN_CUDA_FAULT: fault } };
    const { ranks } = await runJob(options, async ({ runtime, world, rank, assert, require }) => {
      const { upload, download, pattern } = require('./test/support/stand-in').standInOf(runtime);
      const [size, peer] = [100_000, 1 - rank];
      const [source, into] = [upload(pattern(size, rank)), runtime.allocDevice(size)];
      await Promise.all([world.send(source, { to: peer }), world.recv(into)]);
      assert.ok(download(into).equals(pattern(size, peer)));
      const window = await world.createWindow(into);
      await window.put(upload(pattern(size, rank + 2)), { to: peer, offset: 0 });
      await window.close();
      assert.ok(download(into).equals(pattern(size, peer + 2)));
      return runtime.stats();
    });
    for (const { result, stderr } of ranks) {
      expect([result.rma_ipc_refusals, result.rma_ipc_staged]).toEqual([refusals, refusals && 2]);
      expect(stderr).toMatch(warning);
    }
  });
});
