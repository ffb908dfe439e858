import { nicParams } from '../../support/nic';
import { cudaParams, NO_COMPILER } from '../../support/devices';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';

// The NIC fails its process if a rule is broken, a stale registration is used, or one is left at the end.
const withGc = { nodeArgs: ['--expose-gc'] };

describe.each([
  ['tree', {}],
  ['array', {}],
  ['array', { mrcache_array_check_stale: false }],
])('the %s cache %j on a NIC', (mrcache, params) => {
  it('hits on a buffer that it knows, and never on one that took its place', async () => {
    await runJob({ ...withGc, params: nicParams({}, { mrcache, ...params }) }, async (job) => {
      const { runtime, world, rank, assert, require } = job;
      const { assertPattern, fill } = require('./dist/test/conformance/tools');
      const size = 64 * 1024;
      const stat = (name) => runtime.stats()[`transport_nic_mrcache_${name}`];
      let seed = 0;
      const pass = async (bytes) => {
        if (rank === 0) await world.send(fill(bytes, ++seed), { to: 1 });
        else assertPattern((await world.recv(bytes), bytes), ++seed);
      };

      const known = new Uint8Array(2 * size);
      for (const bytes of [known, known, known.subarray(size)]) await pass(bytes);
      assert.deepEqual([stat('hits'), stat('misses')], [2, 1]);

      const addresses = new Set();
      for (let round = 0; round < 6; round++) {
        const frame = runtime.alloc(size);
        addresses.add(require('koffi').address(frame));
        await pass(frame);
        runtime.free(frame);
        await pass(new Uint8Array(size));
        gc();
      }
      assert.equal(addresses.size, 1);

      const moved = new Uint8Array(size);
      await pass(moved);
      await pass(structuredClone(moved, { transfer: [moved.buffer] }));

      const wasm = new WebAssembly.Memory({ initial: 1 });
      await pass(new Uint8Array(wasm.buffer));
      wasm.grow(1);
      await pass(new Uint8Array(wasm.buffer, 0, size));

      const resizable = new ArrayBuffer(size, { maxByteLength: size });
      for (let round = 0; round < 2; round++) {
        await pass(new Uint8Array(resizable));
        resizable.resize(0);
        resizable.resize(size);
      }
      assert.equal(stat('hits'), 2);

      Buffer.poolSize = 4 * size;
      for (let round = 0; round < 9; round++) await pass(Buffer.allocUnsafe(size));
      assert.ok(stat('stale') >= 6);
    });
  });
});

it('keeps no buffer alive, and deregisters a collected one', async () => {
  await runJob({ ...withGc, params: nicParams() }, async ({ runtime, world, rank, assert }) => {
    const pinned = () => runtime.stats().transport_nic_mrcache_pinned_bytes;
    const pass = (data) => (rank === 0 ? world.send(data, { to: 1 }) : world.recv(data));
    await pass(new Uint8Array(100_000));
    assert.ok(runtime.stats().transport_nic_mrcache_misses === 1);
    while (pinned() > 0) {
      gc();
      await new Promise((resolve) => setTimeout(resolve, 5));
    }
  });
});

it.each(['array', 'tree', 'none'])(
  '%s serves 4 slices of each of 5 buffers in flight from 2 entries',
  async (mrcache) => {
    const params = nicParams({ mrcache }, { mrcache_array_size: 2, mrcache_tree_max_entries: 2 });
    const { results } = await runJob({ params }, async ({ runtime, world, rank, require }) => {
      const { assertPattern, fill, range } = require('./dist/test/conformance/tools');
      const size = 40_000;
      const buffers = range(5).map(() => new Uint8Array(4 * size));
      const slices = buffers.flatMap((buffer) => range(4).map((n) => buffer.subarray(n * size, (n + 1) * size)));
      const sends = rank === 0 ? slices.map((slice, tag) => world.send(fill(slice, tag), { to: 1, tag })) : [];
      await world.barrier();
      await Promise.all(rank === 0 ? sends : slices.map((slice, tag) => world.recv(slice, { tag })));
      slices.forEach((slice, tag) => assertPattern(slice, tag));
      const { transport_nic_mrcache_misses: misses, transport_nic_mrcache_entries: entries } = runtime.stats();
      return { misses, entries, mrcache: world.transportTo(1 - rank).mrcache, kept: buffers.length };
    });
    const expected = { misses: 20, entries: mrcache === 'none' ? 0 : 2, mrcache, kept: 5 };
    expect(results).toEqual([expected, expected]);
  },
);

it.each([
  ['a receiver that may pin 256 KiB bounces it', ['inf', '256k'], { gets_bounced: 1, posted_gets: 128 }],
  ['a receiver that may pin nothing asks for a copy', ['inf', 0], { posted_gets: 0 }],
  ['a sender that may pin 256 KiB copies it', ['256k', 'inf'], { posted_gets: 0 }],
])('4 MiB arrives: %s', async (_, input, expected) => {
  const { results } = await runJob({ params: nicParams(), init: false, input }, async (job) => {
    const { rankwire, rank, input, require } = job;
    const { assertPattern, pattern } = require('./dist/test/conformance/tools');
    const runtime = await rankwire.init({ params: { transport_nic_pin_budget: input[rank] } });
    if (rank === 0) await runtime.world.send(pattern(4 << 20, 1), { to: 1 });
    else assertPattern((await runtime.world.recvMessage()).data, 1);
    await runtime.close();
    return runtime.stats();
  });
  for (const [name, value] of Object.entries(expected)) expect(results[1][`transport_nic_${name}`] ?? 0).toBe(value);
  expect(results.some((stats) => stats.transport_nic_registrations_refused > 0)).toBe(true);
});

it('splits 3 MiB + 1 at a limit of 1 MiB, and gets messages at every misalignment', async () => {
  await runJob({ params: nicParams() }, async ({ runtime, world, rank, rankwire: { types }, assert, require }) => {
    const { assertBytes, assertPattern, fill, pattern, range } = require('./dist/test/conformance/tools');
    const size = 3 * 2 ** 20 + 1;
    const window = await world.allocateWindow(size);
    await window.put(pattern(size, 1), { to: 1 - rank });
    await window.fence();
    assertPattern(window.local, 1);
    assert.equal(runtime.stats().transport_nic_posted_puts, 4);
    await window.close();

    for (const n of range(64)) {
      const [length, start] = [60_000 + (n >> 4), rank === 0 ? n & 3 : (n >> 2) & 3];
      const around = new Uint8Array(length + 8);
      const data = around.subarray(start, start + length);
      await (rank === 0 ? world.send(fill(data, n), { to: 1 }) : world.recv(data));
      const expected = new Uint8Array(around.length);
      expected.set(pattern(length, n), start);
      assertBytes(around, expected);
    }

    const type = types.vector({ count: 30_001, blockLength: 3, stride: 4, of: types.byte });
    const [grid, packed] = [new Uint8Array(type.extent), new Uint8Array(type.size)];
    if (rank === 0) return world.send(pattern(type.size + 1, 0).subarray(1), { to: 1 });
    await world.recv(grid, { type });
    runtime.typerep.pack(grid, packed, { type });
    assertBytes(packed, pattern(type.size + 1, 0).subarray(1));
    assert.equal(runtime.stats().transport_nic_gets_registered, 16);
  });
});

describeIf(NO_COMPILER)('device memory on a NIC', () => {
  it.each([
    ['is registered directly, and misses when its address is reused', 'put,get,device', { misses: 2, hits: 2 }],
    ['is copied if the NIC cannot register it', 'put,get', { misses: 0, hits: 0 }],
  ])('%s', async (_, capabilities, expected) => {
    const params = nicParams({ capabilities }, cudaParams());
    const { results } = await runJob({ params }, async ({ runtime, world, rank, assert, require }) => {
      const { assertPattern, pattern } = require('./dist/test/conformance/tools');
      const host = new Uint8Array(50_000);
      const pointers = new Set();
      for (const round of [0, 1]) {
        const tensor = runtime.allocDevice(2 * host.length);
        pointers.add(tensor.pointer);
        for (const base of [0, host.length]) {
          const half = { base, count: host.length };
          runtime.typerep.unpack(rank === 0 ? pattern(host.length, round + base) : host, tensor, half);
          await (rank === 0 ? world.send(tensor, { to: 1, ...half }) : world.recv(tensor, half));
          runtime.typerep.pack(tensor, host, half);
          assertPattern(host, round + base);
        }
        runtime.free(tensor);
      }
      assert.equal(pointers.size, 1);
      const { transport_nic_mrcache_misses: misses, transport_nic_mrcache_hits: hits } = runtime.stats();
      return { misses, hits };
    });
    expect(results).toEqual([expected, expected]);
  });
});
