// What only a transport that really registers memory can show. Plain JavaScript, so that it also runs where jest cannot.
// `runChecks` starts this file as the ranks of a job, and each check runs on all of them.
const assert = require('node:assert/strict');
const { spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const { readdirSync, readFileSync } = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const koffi = require('koffi');
const { init, launch } = require('../../dist');

const LARGE = 256 << 10;
/** No hole in malloc's heap is this large, so such a buffer always gets new pages, and gives them back when it is freed. */
const ALWAYS_MAPPED = 16 << 20;
const filled = (length, value) => new Uint8Array(length).fill(value);
const isAll = (bytes, value) => Buffer.compare(bytes, filled(bytes.length, value)) === 0;

/** Runs `use` on rank 0, with a window whose part on rank 1 it can read back by message. */
async function withWindow({ world }, use) {
  const window = await world.allocateWindow(LARGE);
  const [WHOLE, DONE] = [1, 2];
  const targetHolds = async (length, value) => {
    await world.send(Int32Array.of(length, value), { to: 1, tag: WHOLE });
    return (await world.recvMessage({ from: 1 })).data[0] === 1;
  };
  if (world.rank === 0) {
    await use(window, targetHolds);
    await world.send(new Int32Array(2), { to: 1, tag: DONE });
  }
  for (const asked = new Int32Array(2); world.rank === 1 && (await world.recv(asked, { from: 0 })).tag === WHOLE;) {
    await world.send(Uint8Array.of(isAll(window.local.subarray(0, asked[0]), asked[1])), { to: 0 });
  }
  await window.close();
}

/** Puts from a fresh buffer at the address of a collected one, and says whose bytes arrived. */
async function putFromReusedAddress(context) {
  await withWindow(context, async (window, targetHolds) => {
    const earlier = new Map();
    const putFresh = (value) => {
      const buffer = new Uint8Array(new ArrayBuffer(ALWAYS_MAPPED), 0, LARGE).fill(value);
      window.putSync(buffer, { to: 1, offset: 0 });
      return koffi.address(buffer);
    };
    // Nothing is awaited, so no finalizer can tell the cache.
    for (let value = 1; value < 100; value++) {
      const address = putFresh(value);
      if (earlier.has(address)) {
        const expected = context.mrcache === 'byaddress' ? earlier.get(address) : value;
        return assert(await targetHolds(LARGE, expected), `the target does not hold ${expected}`);
      }
      earlier.set(address, value);
      globalThis.gc();
    }
    assert.fail('no address came back, so nothing was proved');
  });
}

/** Ranks 1 and up flood rank 0 while it is stopped, and must still reach its window and each other. */
async function floodStoppedRank({ world }) {
  const MESSAGES = 100;
  const window = await world.allocateWindow(world.size);
  const pid = Int32Array.of(process.pid);
  await world.broadcast(pid, { root: 0 });
  for (let from = 1; from < world.size; from++) {
    if (world.rank === from) await world.send(pid, { to: 0 });
    if (world.rank === 0) await world.recv(pid.slice(), { from });
  }
  if (world.rank > 0) await window.put(filled(1, 9), { to: 0, offset: 0 });
  await world.barrier();
  if (world.rank === 0) {
    await sleep(100);
    process.kill(process.pid, 'SIGSTOP');
    for (let i = 0; i < MESSAGES * (world.size - 1); i++) {
      const from = 1 + (i % (world.size - 1));
      assert(isAll((await world.recvMessage({ from })).data, Math.floor(i / (world.size - 1))));
    }
    assert(isAll(window.local.subarray(1), 7));
  } else {
    while (!/\) T /.test(readFileSync(`/proc/${pid[0]}/stat`, 'latin1'))) await sleep(20);
    await window.put(filled(1, 7), { to: 0, offset: world.rank });
    const flood = Array.from({ length: MESSAGES }, (_, i) => world.send(filled(2000, i), { to: 0 }));
    await sleep(500);
    const others = world.strided({ start: 1, stride: 1, size: world.size - 1 });
    const sum = new Float64Array(500).fill(1);
    await others.allreduce(sum, { op: 'sum' });
    assert.equal(sum[499], others.size);
    await others.barrier();
    if (world.rank === 1) process.kill(pid[0], 'SIGCONT');
    await Promise.all(flood);
  }
  await window.close();
}

const CHECKS = {
  'a put at the threshold registers nothing, and one a byte longer does': (context) =>
    withWindow(context, async (window, targetHolds) => {
      const threshold = context.attributes.putLocalRegistrationThreshold;
      for (const [length, misses] of [
        [threshold, 0],
        [threshold + 1, 1],
      ].filter(([length]) => length > 0)) {
        const put = () => window.put(filled(length, 1 + misses), { to: 1, offset: 0 });
        assert.deepEqual(await context.lookUpsDuring(put), { hits: 0, misses });
        assert(await targetHolds(length, 1 + misses));
      }
    }),

  'even the shortest get registers': (context) =>
    withWindow(context, async (window) => {
      const get = () => window.get(new Uint8Array(new ArrayBuffer(4)), { from: 1, offset: 0 });
      assert.deepEqual(await context.lookUpsDuring(get), { hits: 0, misses: 1 });
    }),

  'a repeated large put registers once, or every time without a cache': (context) =>
    withWindow(context, async (window, targetHolds) => {
      const buffer = new Uint8Array(LARGE);
      const lookUps = await context.lookUpsDuring(async () => {
        for (let i = 1; i <= 10; i++) await window.put(buffer.fill(i), { to: 1, offset: 0 });
      });
      assert.deepEqual(lookUps, context.mrcache === 'none' ? { hits: 0, misses: 10 } : { hits: 9, misses: 1 });
      assert(await targetHolds(LARGE, 10));
    }),

  'a new buffer at the address of a collected one sends the new bytes': putFromReusedAddress,
  'a cache that trusts addresses sends the old bytes': putFromReusedAddress,

  'registered memory still works after child_process.spawn, and the child inherits no device': (context) =>
    withWindow(context, async (window, targetHolds) => {
      const [source, copy] = [filled(LARGE, 1), filled(LARGE, 0)];
      const roundTrip = async (value) => {
        await window.put(source.fill(value), { to: 1, offset: 0 });
        await window.get(copy.fill(0), { from: 1, offset: 0 });
        assert(isAll(copy, value) && (await targetHolds(LARGE, value)));
      };
      await roundTrip(1);
      const child = spawn('cat');
      await roundTrip(2);
      child.stdin.end();
      assert.deepEqual(await once(child, 'exit'), [0, null]);
      const listing = spawnSync('ls', ['-l', '/proc/self/fd'], { encoding: 'utf8' });
      assert.equal(listing.status, 0);
      assert.doesNotMatch(listing.stdout, /infiniband|ugni/);
      await roundTrip(3);
    }),

  "the device's atomics count every update": async ({ world, counter }) => {
    const window = await world.allocateWindow(16);
    const before = counter('atomics_card');
    const adds = Array.from({ length: 100 }, () => window.fetchAdd(2n ** 32n + 1n, { at: 0, offset: 0 }));
    const swapped = await Promise.all([5n, 6n].map((value) => window.swap(value, { at: 0, offset: 8 })));
    assert.equal(new Set(await Promise.all(adds)).size, 100);
    await world.barrier();
    assert.equal(await window.fetchAdd(0n, { at: 0, offset: 0 }), BigInt(100 * world.size) * (2n ** 32n + 1n));
    const total = BigInt64Array.of(swapped[0] + swapped[1]);
    await world.allreduce(total, { op: 'sum' });
    assert.equal(total[0] + (await window.fetchAdd(0n, { at: 0, offset: 8 })), BigInt(11 * world.size));
    if (world.rank > 0) assert(counter('atomics_card') - before >= 100);
    await window.close();
  },

  'a stopped rank takes puts, holds up nobody else, and loses nothing when its receive queue runs out': async (
    context,
  ) => {
    const refusals = () => Number(readFileSync('/sys/class/infiniband/rxe0/ports/1/hw_counters/send_rnr_err'));
    const before = refusals();
    await floodStoppedRank(context);
    assert(refusals() > before, 'the receive queue never ran out');
  },

  'a stopped rank takes puts, holds up nobody else, and loses nothing when its event queue overruns': async (
    context,
  ) => {
    await floodStoppedRank(context);
    if (context.world.rank === 0) assert(context.counter('queue_overruns') > 0);
  },

  'messages and puts that cannot be registered are copied': async (context) => {
    const { world } = context;
    const HUGE = 2 << 20;
    if (world.rank === 0) await world.send(filled(HUGE, 3), { to: 1 });
    else assert(isAll((await world.recvMessage({ from: 0 })).data, 3));
    await withWindow(context, async (window, targetHolds) => {
      await window.put(filled(LARGE, 4), { to: 1, offset: 0 });
      assert(await targetHolds(LARGE, 4));
    });
    assert(context.counter('registrations_refused') > 0);
  },

  'a device error loses the peer at both ends, though both live': async ({ world }) => {
    const window = await world.allocateWindow(LARGE);
    await world.barrier();
    const doomed = world.rank === 0 ? window.put(filled(LARGE, 1), { to: 1, offset: 0 }) : world.recvMessage();
    await assert.rejects(doomed, { code: 'PEER_LOST', ...(world.rank === 0 && { message: /failed/ }) });
  },

  'verbs says why it cannot open, and leaves no descriptor behind': async () => {
    const open = (params) => init({ job: false, params });
    const descriptors = () => readdirSync('/proc/self/fd').length;
    await (await open({})).close();
    const before = descriptors();
    for (const [params, message] of [
      [{ transport_verbs_device: 'mlx5_9' }, /rxe0: it is not mlx5_9/],
      [{ transport_verbs_port: 2 }, /no active port 2/],
      [{ transport_verbs_gid_index: 200 }, /no GID 200/],
      [{ transport_verbs_library: '/nowhere/libibverbs.so' }, /cannot load .* rdma-core/],
    ]) {
      await assert.rejects(open(params), { code: 'UNAVAILABLE', message });
    }
    await (
      await open({ transport_verbs_device: 'rxe0', transport_verbs_port: 1, transport_verbs_gid_index: 0 })
    ).close();
    assert.equal(descriptors(), before);
  },

  'connections from outside the job can outgrow the queues, and come and go': async ({ world }) => {
    if (world.rank !== 0) return;
    const [server, client] = [await init({ job: false }), await init({ job: false })];
    const token = 'a token for this test alone';
    const listener = await server.listen({ port: 0, token });
    for (const count of [12, 2]) {
      const pairs = [];
      for (let i = 0; i < count; i++) {
        const pair = await Promise.all([listener.accept(), client.connect({ port: listener.port, token })]);
        await pair[1].send(filled(3000, i), { to: 0 });
        pairs.push(pair);
      }
      for (const [i, [toClient]] of pairs.entries()) assert(isAll((await toClient.recvMessage()).data, i));
      await Promise.all(pairs.flat().map((end) => end.close()));
    }
    await Promise.all([server.close(), client.close()]);
  },

  'the put threshold is the inline size that the device grants': ({ attributes }) => {
    assert.equal(attributes.putLocalRegistrationThreshold, 512);
  },

  'with no memory to lock, opening fails and names the limit': async () => {
    assert.equal(spawnSync('prlimit', ['--memlock=0', `--pid=${process.pid}`]).status, 0);
    await assert.rejects(init({ job: false }), { message: /verbs.*may lock 0 bytes; raise `ulimit -l`/ });
  },
};

/** The full names of the checks that the patterns pick, one each. */
function checksMatching(...patterns) {
  return patterns.map((pattern) => {
    const names = Object.keys(CHECKS).filter((name) => pattern.test(name));
    assert.equal(names.length, 1, `${pattern} does not pick one check`);
    return names[0];
  });
}

/** Runs checks in one job, which the first failure ends. */
async function runChecks({ checks, size = 2, params, env, wrapper = [], timeout = 100_000 }) {
  const [command, ...args] = [...wrapper, process.execPath, '--expose-gc', __filename, ...checks];
  const { status, ranks } = await launch({
    size,
    command,
    args,
    // Without bounce buffers the threshold alone decides, and malloc gives large buffers back to the kernel.
    params: { rma_bounce_limit: 0, ...params },
    env: { MALLOC_MMAP_THRESHOLD_: '65536', ...env },
    capture: true,
    signal: AbortSignal.timeout(timeout),
  });
  const passed = checks.filter((name) => ranks.every(({ stdout }) => stdout.includes(name))).length;
  const report = `${checks[passed] ?? 'closing'}: status ${status}\n${ranks.map(({ stderr }) => stderr).join('\n')}`;
  return { passed, failures: status === 0 && passed === checks.length ? [] : [report] };
}

async function main(names) {
  const runtime = await init();
  const { world } = runtime;
  const { name: transport, mrcache, attributes } = world.transportTo((world.rank + 1) % world.size);
  const counter = (name) => runtime.stats()[`transport_${transport}_${name}`] ?? 0;
  const lookUpsDuring = async (action) => {
    const [hits, misses] = [counter('mrcache_hits'), counter('mrcache_misses')];
    await action();
    return { hits: counter('mrcache_hits') - hits, misses: counter('mrcache_misses') - misses };
  };
  for (const name of names) {
    await CHECKS[name]({ world, mrcache, attributes, counter, lookUpsDuring });
    console.log(name);
  }
  await runtime.close();
}

if (require.main === module) void main(process.argv.slice(2));

module.exports = { checksMatching, runChecks, FAULTY_CACHES: require.resolve('../doubles/faulty-caches') };
