import { nicParams } from '../../support/nic';
import { runJob } from '../../support/job';

const alone = { size: 1, init: { job: false } };

describe('small buffers', () => {
  it('are each zeroed, apart, and freed alone; their pages go with the last', async () => {
    await runJob(alone, async ({ runtime, rankwire, assert, require }) => {
      const heap = runtime.registry.resolve(rankwire.MEMORY).heap.fd;
      const sizes = [1, 63, 64, 65, 2048, 2049, 4096, 5000, 65535, 65536];
      let kept = [];
      for (let round = 0; round < 40; round++) {
        const fresh = sizes.map((size) => runtime.alloc(size));
        for (const [index, bytes] of fresh.entries()) {
          assert.deepEqual([bytes.byteOffset, bytes.buffer.byteLength], [0, sizes[index]]);
          assert(Buffer.alloc(bytes.length).equals(bytes));
          kept.push([bytes.fill(round + index + 1), round + index + 1]);
        }
        for (const [bytes] of kept.filter((_, index) => index % 3 === 0)) runtime.free(bytes);
        kept = kept.filter(([bytes], index) => (assert.equal(bytes.length === 0, index % 3 === 0), bytes.length > 0));
        for (const [bytes, value] of kept) assert(Buffer.alloc(bytes.length, value).equals(bytes));
      }
      for (const [bytes] of kept) runtime.free(bytes);
      assert.equal(runtime.stats().memory_shared_bytes, 0);
      // The page that is being filled stays.
      assert(require('node:fs').fstatSync(heap).blocks * 512 <= 65536);

      const survivor = runtime.alloc(8).fill(1);
      await runtime.close();
      assert.deepEqual(survivor, new Uint8Array(8));
    });
  });

  it('make windows that peers map, and that reach no neighbour', async () => {
    await runJob({ params: { transport: 'shm' } }, async ({ runtime, world, rank, assert }) => {
      const buffers = Array.from({ length: 3 }, () => runtime.alloc(64).fill(1));
      const windows = [await world.createWindow(buffers[1]), await world.createWindow(buffers[2])];
      assert.throws(() => runtime.free(buffers[1]), { code: 'INVALID_ARGUMENT' });
      await windows[0].put(new Uint8Array(64).fill(7), { to: 1 - rank });
      await assert.rejects(windows[0].put(new Uint8Array(65), { to: 1 - rank }), { code: 'OUT_OF_BOUNDS' });
      assert.equal(await windows[1].swap(0x09090909, { at: 1 - rank, offset: 60 }), 0x01010101);
      for (const window of windows) await window.close();
      assert.deepEqual(
        buffers.map((bytes) => [bytes[0], bytes[63]]),
        [
          [1, 1],
          [7, 7],
          [1, 9],
        ],
      );
      const { transport_shm_puts_mapped, transport_shm_atomics_mapped } = runtime.stats();
      assert.deepEqual([transport_shm_puts_mapped, transport_shm_atomics_mapped], [1, 1]);
    });
  });

  it('that share a page get no key from a transport whose keys reach whole pages', async () => {
    const init = { job: false, params: nicParams({ granularity: 4096 }, { transport: '^shm,ofi,verbs,ugni' }) };
    await runJob({ size: 1, init: false, input: init }, async ({ rankwire, input, assert }) => {
      const [server, client] = [await rankwire.init(input), await rankwire.init(input)];
      // The transport opens only with the first connection.
      const [early, neighbour] = [server.alloc(64), server.alloc(64)];
      const listener = await server.listen({ port: 0 });
      const [near, far] = await Promise.all([listener.accept(), client.connect({ port: listener.port })]);
      for (const [memory, emulated] of [
        [server.alloc(64), 0],
        [early, 1],
      ]) {
        const [, window] = await Promise.all([near.createWindow(memory), far.allocateWindow(0)]);
        await window.put(new Uint8Array(64).fill(5), { to: 0 });
        assert.deepEqual([memory[63], neighbour[0], client.stats().transport_nic_puts_emulated], [5, 0, emulated]);
      }
      await Promise.all([server.close(), client.close()]);
    });
  });
});
