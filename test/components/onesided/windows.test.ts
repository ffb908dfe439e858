import { nicParams } from '../../support/nic';
import { runJob } from '../../support/job';

describe('on shm', () => {
  const params = { transport: 'shm,self' };

  it('an allocated window needs no help from its target, even one that was never contacted', async () => {
    await runJob({ size: 6, params }, async ({ runtime, world, rank, assert }) => {
      const window = world.allocateWindowSync(4096);
      const words = new Int32Array(window.local.buffer);
      if (rank === 0) {
        while (Atomics.load(words, 0) < 5) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
        assert.deepEqual([...words.subarray(1, 6)], [1, 2, 3, 4, 5]);
      } else {
        window.putSync(Int32Array.of(rank), { to: 0, offset: 4 * rank });
        window.fetchAddSync(1, { at: 0 });
        const { transport_shm_puts_mapped: puts, transport_shm_atomics_mapped: atomics } = runtime.stats();
        assert.deepEqual([puts, atomics], [1, 1]);
      }
      window.closeSync();
    });
  });

  it('a loop of Sync calls on a mapped window serves its peer, and notices its death', async () => {
    const { results } = await runJob({ params, keepGoing: true }, async ({ world, rank }) => {
      const [mapped, emulated] = [world.allocateWindowSync(8), world.createWindowSync(new Int32Array(1))];
      if (rank === 1) {
        emulated.putSync(Int32Array.of(42), { to: 0 });
        process.kill(process.pid, 'SIGKILL');
      }
      try {
        for (;;) mapped.fetchAddSync(1n, { at: 1 });
      } catch ({ code }) {
        return [code, emulated.local[0]];
      }
    });
    expect(results[0]).toEqual(['PEER_LOST', 42]);
  });

  it('a detached buffer fails its own operation, at the origin or at the target', async () => {
    await runJob({ params }, async ({ world, rank, assert }) => {
      const detach = ({ buffer }) => structuredClone(buffer, { transfer: [buffer] });
      const window = await world.createWindow(new Uint8Array(4 << 20));
      const [data, into, peer] = [new Uint8Array(4 << 20), new Uint8Array(4 << 20), 1 - rank];
      const pending = [window.put(data, { to: peer }), window.get(into, { from: peer })];
      [data, into].forEach(detach);
      await Promise.all(pending.map((operation) => assert.rejects(operation, { code: 'INVALID_ARGUMENT' })));
      await window.put(Uint8Array.of(1), { to: peer });
      await window.fence();
      detach(window.local);
      await window.fence();
      await assert.rejects(window.put(Uint8Array.of(1), { to: peer }), {
        code: 'TRANSFER_FAILED',
        message: /detached/,
      });
      await assert.rejects(window.fetchAdd(1, { at: rank }), { code: 'INVALID_ARGUMENT' });
      await window.close();
    });
  });

  it('a long strided or batched copy lets the event loop turn, on a mapped part and on the own one', async () => {
    await runJob({ params }, async ({ world, rank, rankwire: { types }, assert }) => {
      const count = 3 << 20;
      const window = await world.allocateWindow(16 * count);
      const data = Float64Array.from({ length: count }, (_, i) => i + 1);
      const targetType = types.vector({ count, blockLength: 1, stride: 2, of: types.float64 });
      const ranges = Array.from({ length: count / 1000 }, (_, i) => ({ offset: 8008 * i, length: 8000 })).reverse();
      const isPending = (operation) =>
        Promise.race([operation.then(() => false), new Promise((resolve) => setImmediate(resolve, true))]);
      for (const to of rank === 0 ? [0, 1] : []) {
        const [all, batch] = [new Float64Array(2 * count), new Float64Array(1000 * ranges.length)];
        assert(await isPending(window.put(data, { to, targetType })));
        await window.flush();
        window.getSync(all, { from: to });
        assert(all.every((value, i) => value === (i % 2 ? 0 : i / 2 + 1)));
        assert(await isPending(window.get(batch, { from: to, ranges })));
        await window.flush();
        assert(batch.every((value, i) => value === all[ranges[Math.floor(i / 1000)].offset / 8 + (i % 1000)]));
      }
      await window.close();
    });
  });

  it('a long copy that waits its turn can be aborted, fails if its buffer goes, and is finished by close', async () => {
    await runJob({ size: 1, params }, async ({ runtime, world, assert }) => {
      const size = 8 << 20;
      const window = await world.createWindow(new Uint8Array(3 * size));
      const [doomed, controller] = [new Uint8Array(size).fill(1), new AbortController()];
      const put = (data, index, signal?) => window.put(data, { to: 0, offset: index * size, signal });
      const detached = assert.rejects(put(doomed, 0), { code: 'INVALID_ARGUMENT' });
      const whole = put(new Uint8Array(size).fill(2), 1);
      const aborted = assert.rejects(put(new Uint8Array(size).fill(3), 2, controller.signal), { code: 'ABORTED' });
      structuredClone(doomed.buffer, { transfer: [doomed.buffer] });
      controller.abort();
      await Promise.all([detached, whole, aborted, runtime.close()]);
      assert(window.local.every((byte, i) => byte === (i >= size && i < 2 * size ? 2 : 0)));
    });
  });

  it('fences of two windows and a barrier may be pending together', async () => {
    await runJob({ params }, async ({ world, rank, assert }) => {
      const windows = await Promise.all([0, 1].map(() => world.createWindow(new Uint8Array(2 << 20))));
      void windows[rank].put(new Uint8Array(2 << 20).fill(9), { to: 1 - rank });
      const seen = windows.map((window) => window.fence().then(() => window.local.at(-1)));
      assert.equal(await world.allreduce(1, { op: 'sum' }), 2);
      assert.equal(await seen[1 - rank], 9);
      await Promise.all(windows.map((window) => window.close()));
    });
  });
});

describe('on a NIC', () => {
  const count = async ({ runtime, world, rank, assert }) => {
    const window = await world.allocateWindow(8);
    for (let round = 0; round < 50; round++) await window.fetchAdd(1n, { at: 0 });
    await window.fence();
    if (rank === 0) assert.equal(new BigInt64Array(window.local.buffer)[0], 200n);
    await window.close();
    return Object.keys(runtime.stats())
      .filter((name) => /_atomics_/.test(name) && runtime.stats()[name] > 0)
      .join();
  };

  it("a window uses the NIC's atomics when every member does, the owner by way of a neighbour", async () => {
    const { results } = await runJob({ size: 4, params: nicParams() }, count);
    expect(results).toEqual(['transport_nic_atomics_relayed', ...Array(3).fill('transport_nic_atomics_card')]);
  });

  it("a window reached by two transports uses only the CPU's", async () => {
    const params = nicParams({ neighbours: 2 }, { transport: 'nic,shm,self' });
    const { results } = await runJob({ size: 4, params }, count);
    const emulated = 'transport_nic_atomics_emulated';
    expect(results).toEqual(['onesided_atomics_local', 'transport_shm_atomics_mapped', emulated, emulated]);
  });

  it('a window has an exact registration of its own, or none', async () => {
    await runJob({ params: nicParams({ granularity: 4096, pin_budget: '64k' }) }, async (job) => {
      const { runtime, world, rank, assert } = job;
      const stat = (name) => runtime.stats()[`transport_nic_${name}`];
      const pool = runtime.alloc(128 * 1024);
      const cases = [
        [pool.subarray(4096, 8192), 4096],
        [runtime.alloc(100), 100],
        [pool.subarray(4096, 8191), 0],
        [Buffer.allocUnsafe(100), 0],
        [new ArrayBuffer(4096, { maxByteLength: 8192 }), 0],
        [pool, 0],
      ];
      for (const [seed, [memory, pinned]] of cases.entries()) {
        const window = await world.createWindow(memory);
        assert.equal(stat('pinned'), pinned);
        await window.put(Uint8Array.of(seed + 1), { to: 1 - rank, offset: 99 });
        await window.close();
        assert.deepEqual([window.local[99], stat('pinned'), stat('attachments')], [seed + 1, 0, 0]);
      }
      assert.deepEqual([stat('puts_unregistered'), stat('puts_emulated')], [2, 4]);
    });
  });

  it('a transfer is emulated when not even a bounce buffer can be registered', async () => {
    await runJob({ params: nicParams({ pin_budget: '64k' }) }, async ({ runtime, world, rank, assert }) => {
      const window = await world.allocateWindow(65536);
      const [data, into] = [new Uint8Array(60_000).fill(3), new Uint8Array(60_000)];
      await window.put(data, { to: 1 - rank });
      await window.get(into, { from: 1 - rank });
      assert.deepEqual(into, data);
      assert.equal(runtime.stats().transport_nic_gets_emulated, 1);
      await window.close();
    });
  });

  it('puts that have not started time out, and a death under 10,000 more releases their registrations', async () => {
    const params = nicParams({}, { mrcache: 'none' });
    const { results, ranks } = await runJob({ params, keepGoing: true }, async ({ runtime, world, rank }) => {
      const window = await world.allocateWindow(65536);
      if (rank === 1) {
        await world.send(Int32Array.of(process.pid), { to: 0 });
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
      }
      const pid = new Int32Array(1);
      await world.recv(pid);
      const data = new Uint8Array(65536);
      const put = (n, timeout) =>
        window.put(data.subarray(0, [8, 1000, 65536][n % 3]), { to: 1, timeout }).catch(({ code }) => code);
      const doomed = Array.from({ length: 10_000 }, (_, n) => put(n));
      const timedOut = await put(2, 10);
      const pinnedMeanwhile = runtime.stats().transport_nic_mrcache_pinned_bytes;
      process.kill(pid[0], 'SIGKILL');
      const codes = [...new Set(await Promise.all(doomed))];
      const closed = await window.close().catch(({ code }) => code);
      const { transport_nic_pinned: pinned, transport_nic_attachments: attachments } = runtime.stats();
      return { timedOut, bounded: pinnedMeanwhile <= 16 * 65536, codes, closed, pinned, attachments };
    });
    const lost = 'PEER_LOST';
    expect(ranks[0].stderr).toBe('');
    expect(results[0]).toEqual({
      timedOut: 'TIMEOUT',
      bounded: true,
      codes: [lost],
      closed: lost,
      pinned: 0,
      attachments: 0,
    });
  });

  it('closing the runtime finishes the puts under way, and releases a window that is still open', async () => {
    await runJob({ params: nicParams() }, async ({ runtime, world, rank, assert }) => {
      const window = await world.createWindow(new Uint8Array(1 << 20));
      if (rank === 1) {
        await assert.rejects(world.recvMessage(), { code: 'PEER_LOST' });
        return assert.equal(window.local.at(-1), 5);
      }
      await Promise.all([window.put(new Uint8Array(1 << 20).fill(5), { to: 1 }), runtime.close()]);
      await assert.rejects(window.put(new Uint8Array(1), { to: 0 }), { code: 'CLOSED' });
      await window.close();
    });
  });
});

describe('between unrelated runtimes', () => {
  it('one pool is exposed read-only to 50 clients without a copy, and is free again when they have gone', async () => {
    await runJob({ size: 1, params: { transport: 'shm,self' } }, async ({ runtime, rankwire, assert }) => {
      const pool = runtime.alloc(1 << 20);
      const listener = await runtime.listen({ port: 0 });
      const other = await rankwire.init({ job: false });
      const clients = [];
      for (let n = 0; n < 50; n++) {
        const [served, connection] = await Promise.all([listener.accept(), other.connect({ port: listener.port })]);
        const creations = [served.createWindow(pool, { readOnly: true }), connection.allocateWindow(0)];
        clients.push({ served, window: (await Promise.all(creations))[1] });
      }
      for (const [n, { window }] of clients.entries()) {
        const into = new Uint8Array(2);
        pool[n] = pool[5000] = n + 1;
        window.getSync(into, { from: 0, ranges: [n, 5000].map((offset) => ({ offset, length: 1 })) });
        assert.deepEqual([...into], [n + 1, n + 1]);
        assert.throws(() => window.putSync(into, { to: 0 }), { code: 'ACCESS_DENIED' });
      }
      assert.equal(runtime.stats().memory_shared_bytes, pool.length);
      await other.close();
      await Promise.all(clients.map(({ served }) => served.closed));
      runtime.free(pool);
    });
  });
});

describe('fences', () => {
  const params = { transport: 'shm,self' };

  it('one that is queued behind another waits for the puts between them', async () => {
    await runJob({ params }, async ({ world, rank, assert }) => {
      const window = await world.createWindow(new Uint8Array(8 << 20));
      const put = (data, offset) => rank === 0 && window.put(data, { to: 1, offset });
      await Promise.all([
        put(Uint8Array.of(1), 0),
        window.fence(),
        put(new Uint8Array(window.sizeAt(1) - 1).fill(2), 1),
        window.fence().then(() => assert.equal(window.local.at(-1), 2 * rank)),
      ]);
      await window.close();
    });
  });

  it('one that is given up before its barrier fails on the others too', async () => {
    await runJob({ params }, async ({ world, rank, assert }) => {
      const [gate, nap] = [await world.allocateWindow(1), new Int32Array(new SharedArrayBuffer(4))];
      let round = 0;
      for (const [call, early] of ['fence', 'close'].flatMap((call) => [
        [call, false],
        [call, true],
      ])) {
        round++;
        const window = await world.dup().createWindow(new Uint8Array(8));
        // Rank 1 serves nothing until the gate opens, so rank 0's flush is still waiting when it is given up.
        if (rank === 1) gate.putSync(Uint8Array.of(round), { to: 0 });
        while (Atomics.load(gate.local, 0) < round) {
          if (rank === 1) Atomics.wait(nap, 0, 0, 1);
          else await new Promise((resolve) => setTimeout(resolve, 1));
        }
        const controller = new AbortController();
        const put = rank === 0 && window.put(Uint8Array.of(1), { to: 1 }).catch(() => {});
        if (rank === 0 && early) controller.abort();
        const abandoned = window[call]({ signal: controller.signal, timeout: 20_000 });
        if (rank === 0) controller.abort();
        if (rank === 0) gate.putSync(Uint8Array.of(round), { to: 1 });
        await assert.rejects(abandoned, { code: 'ABORTED' });
        await put;
        await assert.rejects(window.fence(), {
          code: call === 'close' && !(early && rank === 0) ? 'CLOSED' : 'ABORTED',
        });
      }
      await world.barrier();
    });
  });
});

it('a target layout that starts before the part is refused with the size of the part', async () => {
  await runJob({ size: 1 }, async ({ world, assert, rankwire: { types } }) => {
    const window = await world.allocateWindow(64);
    const put = window.put(new Float64Array(2), { to: 0, offset: -8, targetType: types.float64 });
    await assert.rejects(put, { code: 'OUT_OF_BOUNDS', message: /-8 to 8.* has 64/ });
  });
});
