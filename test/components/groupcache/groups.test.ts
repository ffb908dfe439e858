import { runJob } from '../../support/job';

it('makes strided, split and duplicate communicators, whose messages never mix', async () => {
  await runJob({ size: 5 }, async ({ runtime, world, rank, assert }) => {
    const membersOf = async (group) => {
      const members = new Int32Array(group.size);
      await group.allgather(Int32Array.of(rank), { into: members });
      assert.equal(members[group.rank], rank);
      return [...members];
    };

    const evens = world.strided({ start: 0, logStride: 1, size: 3 });
    const twin = world.dup();
    assert.equal(runtime.stats().peers_connected, 0);
    assert.equal(evens, world.strided({ start: 0, stride: 2, size: 3 }));
    if (rank % 2) assert.equal(evens, null);
    else assert.deepEqual(await membersOf(evens), [0, 2, 4]);
    const nested = evens?.strided({ start: 1, stride: 1, size: 2 });
    if (rank === 2 || rank === 4) assert.deepEqual(await membersOf(nested), [2, 4]);

    const [reversed, , most] = await Promise.all([
      world.split({ color: rank % 2, key: -rank }),
      world.barrier(),
      world.split({ color: rank === 1 ? null : 7 }),
    ]);
    assert.deepEqual(await membersOf(reversed), rank % 2 ? [3, 1] : [4, 2, 0]);
    if (rank === 1) assert.equal(most, null);
    else assert.deepEqual(await membersOf(most), [0, 2, 3, 4]);

    const everyone = { start: 0, stride: 1, size: 5 };
    const alike = [world, twin, world.dup(), twin.dup(), world.strided(everyone), twin.strided(everyone)];
    alike.push(world.splitSync({ color: 0 }), world.splitSync({ color: 0 }));
    for (const [index, group] of alike.entries()) await group.send(Uint8Array.of(index), { to: (rank + 1) % 5 });
    for (const [index, group] of [...alike.entries()].reverse())
      assert.equal((await group.recvMessage()).data[0], index);

    for (const [argument, set] of [
      ['start', { start: 5, stride: 1, size: 1 }],
      ['stride', { start: 0, stride: 0, size: 2 }],
      ['stride', { start: 0, stride: 3, logStride: 1, size: 2 }],
      ['logStride', { start: 0, logStride: -1, size: 2 }],
      ['size', { start: 1, stride: 2, size: 3 }],
      ['size', { start: 0, stride: 1, size: 0 }],
    ]) {
      assert.throws(() => world.strided(set), { code: 'INVALID_ARGUMENT', message: new RegExp(`^\`${argument}\``) });
    }
  });
});

it('stays correct when ranks evict at different times, and a held group is evicted in mid-collective', async () => {
  const { results } = await runJob({ size: 4, params: { groupcache_size: 2 } }, async ({ runtime, world, assert }) => {
    const all = () => world.strided({ start: 0, stride: 1, size: 4 });
    const evictAll = () => [1, 2].forEach((stride) => world.strided({ start: world.rank, stride, size: 1 }));
    const held = all();
    for (let round = 0; round < 24; round++) {
      const data = new Float64Array(round % 2 ? 20_000 : 1).fill(round);
      const pending = [
        all().allreduce(data, { op: 'sum' }),
        all().send(Uint8Array.of(1), { to: (world.rank + 1) % 4 }),
      ];
      if (world.rank > 0 && round % world.rank === 0) evictAll();
      pending.push(all().send(Uint8Array.of(2), { to: (world.rank + 1) % 4 }));
      pending.push((world.rank % 2 ? held : all()).allreduce(data, { op: 'sum' }));
      assert.equal(await all().dup().allreduce(1, { op: 'sum' }), 4);
      assert.deepEqual([(await held.recvMessage()).data[0], (await all().recvMessage()).data[0]], [1, 2]);
      await Promise.all(pending);
      assert.ok(data.every((value) => value === 16 * round));
    }
    return runtime.stats().groupcache_evictions;
  });
  expect(results[0]).toBe(0);
  expect(new Set(results).size).toBe(4);
});

it('counts, drops the oldest, refuses when told to, works at size 0, and warns of a negative size', async () => {
  const { ranks } = await runJob({ size: 1, init: false }, async ({ rankwire, assert }) => {
    const withCache = async (params, use) => {
      const runtime = await rankwire.init({ job: false, params });
      const counts = () =>
        ['hits', 'misses', 'evictions', 'entries'].map((name) => runtime.stats()[`groupcache_${name}`]);
      const group = (stride) => runtime.world.strided({ start: 0, stride, size: 1 });
      await use(group, counts);
      await runtime.close();
      assert.equal(counts()[3], 0);
      assert.throws(() => group(1), { code: 'CLOSED' });
    };

    await withCache({ groupcache_size: 2 }, (group, counts) => {
      const [first, second] = [group(1), group(2)];
      assert.equal(group(1), first);
      group(3);
      assert.equal(group(2), second);
      assert.notEqual(group(1), first);
      assert.deepEqual(counts(), [2, 4, 2, 2]);
    });
    await withCache({ groupcache_size: 1, groupcache_overflow: 'abort' }, (group) => {
      const first = group(1);
      assert.throws(() => group(2), { code: 'RESOURCE_EXHAUSTED', message: /raise groupcache_size/ });
      assert.equal(group(1), first);
    });
    for (const overflow of ['fifo', 'abort']) {
      await withCache({ groupcache_size: 0, groupcache_overflow: overflow }, async (group, counts) => {
        await group(1).send(Uint8Array.of(9), { to: 0 });
        assert.equal((await group(1).recvMessage()).data[0], 9);
        assert.deepEqual(counts(), [0, 2, 0, 0]);
      });
    }
    for (const params of [{}, { groupcache_size: -1 }]) {
      await withCache(params, (group, counts) => {
        for (let stride = 1; stride <= 101; stride++) group(stride);
        assert.deepEqual(counts(), [0, 101, 1, 100]);
      });
    }
  });
  expect(ranks[0].stderr.match(/groupcache_size is -1.*using 100/g)).toHaveLength(1);
});
