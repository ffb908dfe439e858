import { runJob } from '../../support/job';

it('fails thousands of queued sends of a detached buffer without falling asleep on the rest', async () => {
  await runJob({ size: 1, timeout: 30_000 }, async ({ world, assert }) => {
    const filler = Array.from({ length: 4 }, () => world.send(new Uint8Array(65536), { to: 0 }));
    const data = new Uint8Array(8);
    const sends = Array.from({ length: 20_000 }, () => world.send(data, { to: 0 }).catch(({ code }) => code));
    structuredClone(data.buffer, { transfer: [data.buffer] });
    await Promise.all(filler);
    assert.deepEqual(new Set(await Promise.all(sends)), new Set(['INVALID_ARGUMENT']));
  });
});

it('copies the tail of 2^31 + 100 bytes of shared memory from its place', async () => {
  await runJob({}, async ({ runtime, world, rank, assert }) => {
    const window = await world.allocateWindow(rank === 0 ? 2 ** 31 + 100 : 0);
    if (rank === 0) window.local.fill(5, 2 ** 31);
    await window.fence();
    const tail = new Uint8Array(101);
    await window.get(tail, { from: 0, offset: 2 ** 31 - 1 });
    assert.deepEqual(tail, new Uint8Array(101).fill(5, 1));
    if (rank === 0) await world.send(window.local.subarray(-(1 << 20)), { to: 1 });
    else assert.deepEqual((await world.recvMessage()).data.subarray(-101), tail);
    assert.equal(runtime.stats().messaging_rdma_sends, 1 - rank);
    await window.close();
  });
});
