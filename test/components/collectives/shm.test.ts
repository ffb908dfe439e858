import { runJob } from '../../support/job';

it('sends no message once it is set up, and gives the bits that tuned does', async () => {
  await runJob({ size: 6, params: { collectives_shm_max_segments: 1 } }, async ({ runtime, world, rank, assert }) => {
    const sumsOn = (group) =>
      [1, 20, 50_000].map((length) => {
        const data = new Float64Array(length).map((_, index) => Math.sqrt(rank + index + 2) * 10 ** (rank % 5));
        group.allreduceSync(data, { op: 'sum' });
        return Buffer.from(data.buffer);
      });
    world.barrierSync();
    const before = runtime.stats().collectives_messages_sent;
    const sums = sumsOn(world);
    for (const bytes of [8, 100_000]) {
      const [one, all] = [new Uint8Array(bytes), new Uint8Array(6 * bytes)];
      await Promise.all([world.barrier(), world.broadcast(one, { root: 1 }), world.reduce(one, { op: 'or', root: 2 })]);
      await Promise.all([world.allgather(one, { into: all }), world.alltoall(all, { into: all })]);
    }
    assert.equal(runtime.stats().collectives_messages_sent, before);

    const second = world.dup();
    assert.deepEqual(sumsOn(second), sums);
    assert.equal(second.algorithmFor('allreduce').component, 'tuned');
  });
});

it('keeps few segments however many communicators there are, and takes back those of freed ones', async () => {
  await runJob({ params: { collectives_shm_max_segments: 3 } }, async ({ runtime, world, assert, require }) => {
    const mapped = () =>
      require('node:fs').readFileSync('/proc/self/maps', 'latin1').split('rankwire-collectives').length - 1;
    const groups = Array.from({ length: 300 }, () => world.dup());
    for (const group of groups) assert.equal(group.allreduceSync(1, { op: 'sum' }), 2);
    assert.deepEqual([runtime.stats().collectives_shm_segments, mapped()], [3, 3]);
    for (const group of groups) group.free();
    assert.deepEqual([runtime.stats().collectives_shm_segments, mapped()], [0, 0]);
    assert.throws(() => groups[0].allreduceSync(1, { op: 'sum' }), { code: 'CLOSED' });
    for (let time = 0; time < 20; time++) {
      const brief = world.dup();
      brief.barrierSync();
      brief.free();
    }
    // By now a communicator has to earn its segment.
    const servers = Array.from({ length: 40 }, () => {
      assert.equal(world.allreduceSync(1, { op: 'sum' }), 2);
      return world.algorithmFor('barrier').component;
    });
    assert.deepEqual([servers[0], servers[39]], ['tuned', 'shm']);
    await runtime.close();
    assert.equal(mapped(), 0);
    assert.throws(() => world.barrierSync(), { code: 'CLOSED' });
  });
});

it('lets a root run ahead, before its set-up and after, and its broadcasts outlive it', async () => {
  await runJob({}, async ({ runtime, world, rank, assert }) => {
    const cell = new Int32Array(1);
    const broadcasts = (count) => {
      for (let value = 0; value < count; value++) {
        world.broadcastSync(cell.fill(rank === 0 ? value : -1), { root: 0 });
        assert.equal(cell[0], value);
      }
    };
    if (rank === 1) world.recvSync(cell);
    broadcasts(100);
    if (rank === 0) world.sendSync(cell, { to: 1 });
    world.barrierSync();
    broadcasts(5000);
    // Further than the segment has room for.
    if (rank === 1) world.recvSync(cell);
    broadcasts(3000);
    if (rank === 0) world.sendSync(cell, { to: 1 });
    world.barrierSync();
    if (rank === 1) await assert.rejects(world.recv(cell), { code: 'PEER_LOST' });
    broadcasts(500);
    await runtime.close();
  });
});

it('reaches a rank that has called no collective yet, and finds mismatches that no flag shows', async () => {
  await runJob({}, async ({ world, rank, assert }) => {
    const [cell, long] = [new Int32Array(1), new Uint8Array(16_384)];
    const early = world.dup();
    if (rank === 0) await assert.rejects(early.barrier({ timeout: 1 }), { code: 'TIMEOUT' });
    await world.sendrecv(cell, { to: 1 - rank, from: 1 - rank, into: new Int32Array(1) });
    await assert.rejects(early.barrier(), { code: 'ABORTED' });
    early.free();
    await assert.rejects(early.barrier(), { code: 'CLOSED' });

    const mistakes = [
      // The root is as far ahead as it can be.
      (group) => {
        while (rank === 0) group.broadcastSync(cell, { root: 0 });
        group.scatterSync(null, { root: 0, into: cell });
      },
      // Each takes itself for the root, and only one of them goes on to the other half of the segment.
      (group) => {
        for (let time = 0; time < 8; time++) group.broadcastSync(long, { root: 0 });
        group.broadcastSync(rank === 0 ? long : cell, { root: rank });
        group.barrierSync();
      },
    ];
    for (const mistake of mistakes) {
      const group = world.dup();
      group.barrierSync();
      assert.throws(() => mistake(group), { code: 'MISMATCH' });
    }
  });
});

it('delivers at its close what a rank has kept copies of', async () => {
  await runJob({}, async ({ world, rank, assert }) => {
    const data = new Float64Array(500);
    await world.barrier();
    if (rank === 0) await world.recvMessage();
    for (let step = 0; step < 200; step++) {
      await world.reduce(data.fill(step), { op: 'sum', root: 0 });
      assert.equal(data[499], rank === 0 ? 2 * step : step);
    }
    if (rank === 1) await world.send(data, { to: 0 });
  });
});

it('sleeps while a peer is late, lets timers run, and wakes to its coming or its death', async () => {
  const { results } = await runJob({ size: 3, keepGoing: true }, async ({ runtime, world, rank, assert, require }) => {
    const { setTimeout } = require('node:timers/promises');
    world.barrierSync();
    for (const length of [1, 2 ** 20]) {
      if (rank === 2) await setTimeout(30);
      const sleeps = runtime.stats().progress_sleeps;
      let ticks = 0;
      const ticker = setInterval(() => ticks++, 1);
      const data = new Float64Array(length).fill(1);
      if (rank === 0) world.allreduceSync(data, { op: 'sum' });
      else await world.allreduce(data, { op: 'sum' });
      clearInterval(ticker);
      assert.equal(data.at(-1), 3);
      if (length === 1 && rank < 2) assert.ok(runtime.stats().progress_sleeps > sleeps);
      if (rank === 1) assert.ok(ticks > 0);
    }
    if (rank === 2) await setTimeout(30).then(() => process.kill(process.pid, 'SIGKILL'));
    const outcome = await world.barrier().catch(({ code }) => code);
    await world.strided({ start: 0, size: 2 }).barrier();
    return outcome;
  });
  expect(results.slice(0, 2)).toEqual(['PEER_LOST', 'PEER_LOST']);
});

it('gives the right results to a seeded mixture of calls and sizes, without WebAssembly too', async () => {
  for (const nodeArgs of [[], ['--no-expose-wasm']]) {
    await runJob({ size: 3, nodeArgs }, ({ world, rank, assert }) => {
      let seed = 7;
      const below = (limit) => ((seed = (Math.imul(seed, 1103515245) + 12345) >>> 0) % 1_000_003) % limit;
      for (let step = 0; step < 1500; step++) {
        const [kind, root, length] = [below(8), below(3), 1 + below([4, 40, 5000, 5000, 50_000][below(5)])];
        const data = new Int32Array(length).fill(step + rank);
        const ends = (array) => [array[0], array.at(-1)];
        if (kind < 4) world.broadcastSync(data, { root });
        else if (kind < 7) world.reduceSync(data, { op: 'sum', root });
        else world.allreduceSync(data, { op: 'sum' });
        const expected = kind < 4 ? step + root : kind === 7 || rank === root ? 3 * step + 3 : step + rank;
        assert.deepEqual(ends(data), [expected, expected], `step ${step}`);
      }
    });
  }
});
