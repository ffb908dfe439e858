import { readFileSync } from 'node:fs';
import { runJob } from '../../support/job';

it('keeps new views of every type, at any offset, on the short way, and every bit of them', async () => {
  await runJob({}, async ({ world, rank, assert }) => {
    const TYPES = [Uint8Array, Int8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array];
    TYPES.push(Float32Array, Float64Array, BigInt64Array, BigUint64Array);
    // As floats, these bytes hold signalling NaNs, which a conversion would change.
    const pattern = new Uint8Array(Buffer.alloc(8192, Buffer.from('0100a07f0100f47f03', 'hex')));
    const peer = 1 - rank;
    await Promise.all([world.send(pattern, { to: peer }), world.recv(new Uint8Array(8192))]);
    for (const [index, Type] of TYPES.entries()) {
      for (const count of [0, 1, 5, 6, 41, 900]) {
        const Other = TYPES[(index + count) % TYPES.length];
        const data = new Type(pattern.buffer, 8 * index, count);
        const into = new Other(new ArrayBuffer(8192), 24).fill(Other.name.startsWith('Big') ? 0n : 0);
        const general = countCalls(world.context, 'sendNow');
        world.sendSync(data, { to: peer, tag: count });
        assert.equal(general.restore(), 0, `${count} of ${Type.name} left the short way`);
        const status = count % 2 ? world.recvSync(into, { from: peer }) : await world.recv(into, { tag: count });
        assert.deepEqual(status, { source: peer, tag: count, bytes: data.byteLength });
        const expected = new Uint8Array(8192);
        expected.set(pattern.subarray(8 * index, 8 * index + data.byteLength), 24);
        assert.deepEqual(new Uint8Array(into.buffer), expected);
      }
    }

    function countCalls(object, method) {
      let calls = 0;
      object[method] = (...args) => (calls++, Object.getPrototypeOf(object)[method].apply(object, args));
      return { restore: () => (delete object[method], calls) };
    }
  });
});

it('serves a third rank while two trade messages by the short way without a pause', async () => {
  await runJob({ size: 3 }, async ({ world, rank, assert }) => {
    // On ordinary memory, so that its owner has to serve the put.
    const window = await world.createWindow(new Uint8Array(1));
    const stop = new Uint8Array(1);
    if (rank === 2) await window.put(Uint8Array.of(1), { to: 0 });
    while (rank < 2 && stop[0] === 0) {
      if (rank === 0) world.sendSync(window.local, { to: 1 });
      world.recvSync(stop, { from: 1 - rank });
      if (rank === 1) world.sendSync(stop, { to: 0 });
    }
    assert.equal(stop[0], rank < 2 ? 1 : 0);
    await window.close();
  });
});

it('does not poll when two ranks are confined to one CPU', async () => {
  const cpu = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))![1];
  const { results } = await runJob({ wrapper: ['taskset', '--cpu-list', cpu] }, ({ runtime, world }) => {
    for (let round = 0; round < 1000; round++) world.allreduceSync(1, { op: 'sum' });
    return runtime.stats().progress_sleeps;
  });
  expect(results[0] + results[1]).toBeGreaterThan(500);
});

it('never writes a message into memory that was freed under its receive and allocated again', async () => {
  await runJob({}, async ({ runtime, world, rank, assert }) => {
    const go = new Uint8Array(1);
    for (const size of [8000, 80_000]) {
      // Node 20 reports a detached array's old length from code that was optimised while it saw a resizable buffer.
      const usual = [new Uint8Array(size).fill(7), new Uint8Array(new ArrayBuffer(size, { maxByteLength: 2 * size }))];
      for (let round = 1; round <= 4000; round++) {
        if (rank === 0) {
          await world.recv(go);
          await world.send(usual[0], { to: 1 });
          continue;
        }
        const frees = round % 200 === 0;
        const into = frees ? runtime.alloc(size) : usual[round % 2];
        const received = world.recv(into, { from: 0 });
        const checked = frees ? assert.rejects(received, { code: 'INVALID_ARGUMENT' }) : received;
        if (frees) runtime.free(into);
        const bystander = frees && runtime.alloc(size);
        await Promise.all([world.send(go, { to: 0 }), checked]);
        if (frees) assert(!bystander.includes(7));
      }
    }
  });
});

it.each([
  ['one tag', 1],
  ['pairs of tags', 2 ** 16],
  ['a tag each', 2 ** 30],
])('holds unexpected messages with %s in no more memory than their limit', async (_, input) => {
  await runJob({ input, nodeArgs: ['--expose-gc'] }, async ({ runtime, world, rank, input: tags, assert }) => {
    const [LIMIT, COUNT] = [32 * 2 ** 20, 127_000];
    const used = () => (globalThis.gc(), process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers);
    const before = used();
    await world.barrier();
    if (rank === 0) for (let n = 0; n < COUNT; n++) world.sendSync(Float64Array.of(n), { to: 1, tag: n % tags });
    await world.barrier();
    if (rank === 0) return world.barrier();
    const absent = 2 ** 31 - 1;
    for (const wanted of [{ tag: absent }, { from: 0, tag: absent }, { from: 1 }]) assert(!world.peek(wanted));
    assert(runtime.stats().messaging_unexpected_bytes > 0.99 * LIMIT);
    assert(used() - before < LIMIT, `${used() - before} bytes`);
    for (let n = 0, into = new Float64Array(1); n < COUNT; n++) {
      if (world.recvSync(into).tag !== n % tags || into[0] !== n) assert.fail(`message ${n} is wrong`);
    }
    return world.barrier();
  });
});

it('takes a backlog of messages in a few turns of the event loop, even where it never polls', async () => {
  const { results } = await runJob({ params: { progress_spin_time: 0 } }, async ({ world, rank, require }) => {
    const { setImmediate, setTimeout } = require('node:timers/promises');
    await world.barrier();
    if (rank === 0) {
      await setTimeout(50);
      for (let tag = 0; tag < 400; tag++) world.sendSync(new Uint8Array(8), { to: 1, tag });
      return world.barrier();
    }
    // The ring fills while this rank is busy.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
    let [turns, received] = [0, 0];
    const counting = (async () => {
      for (; received < 400; turns++) await setImmediate();
    })();
    for (; received < 400; received++) await world.recvMessage();
    await Promise.all([counting, world.barrier()]);
    return turns;
  });
  expect(results[1]).toBeLessThan(100);
});

it('sends up to the eager limit without a receive, however much a rank has sent with no wait', async () => {
  await runJob({}, async ({ world, rank }) => {
    const [small, middling] = [new Uint8Array(8192), new Uint8Array(world.transportTo(1).attributes.eagerLimit)];
    const pause = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
    for (let sent = 0; sent < 2300; sent++) {
      if (rank === 1) world.recvSync(small);
      else world.sendSync(small, { to: 1 });
      if (rank === 0 && sent % 20 === 0) pause();
    }
    if (rank === 0) for (const tag of [1, 2]) world.sendSync(middling, { to: 1, tag, timeout: 10_000 });
    else for (const tag of [2, 1]) world.recvSync(middling, { tag });
  });
});

it('keeps nothing of the last message that was awaited', async () => {
  await runJob({ size: 1, nodeArgs: ['--expose-gc'] }, async ({ world, assert, require }) => {
    const received = await (async () => {
      const [, { data }] = await Promise.all([world.send(new Uint8Array(8), { to: 0 }), world.recvMessage()]);
      return new WeakRef(data);
    })();
    await require('node:timers/promises').setTimeout(5);
    globalThis.gc();
    assert.equal(received.deref(), undefined);
  });
});
