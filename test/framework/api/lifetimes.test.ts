import { readFileSync } from 'node:fs';
import { runJob } from '../../support/job';

const alone = { size: 1, init: { job: false } };

describe('a process with nothing pending exits by itself', () => {
  it('after a call that was refused while its runtime slept', async () => {
    await runJob({ ...alone, close: false, timeout: 20_000 }, async ({ runtime, assert, require }) => {
      const server = require('node:net').createServer((socket) => setTimeout(() => socket.destroy(), 200));
      await require('node:events').once(server.listen(0, '127.0.0.1'), 'listening');
      await assert.rejects(runtime.connect({ port: server.address().port }), { code: /REFUSED|UNREACHABLE/ });
      server.close();
    });
  });
});

describe('a peer that has closed', () => {
  it('does not pass freed memory off as the message that it gave up on', async () => {
    await runJob({}, async ({ runtime, world, rank, assert, require }) => {
      const { existsSync, writeFileSync } = require('node:fs');
      const marker = `${process.argv[2]}/closed`;
      if (rank === 0) {
        const sent = assert.rejects(world.send(runtime.alloc(1 << 20).fill(7), { to: 1 }), { code: 'CLOSED' });
        await world.recvMessage();
        await runtime.close({ timeout: 0 });
        writeFileSync(marker, '');
        return sent;
      }
      await world.probe();
      world.sendSync(new Uint8Array(0), { to: 0 });
      // Busy, so that the hang-up goes unnoticed.
      while (!existsSync(marker));
      assert.throws(() => world.recvSync(new Uint8Array(1 << 20)), { code: 'PEER_LOST' });
    });
  });
});

describe('a connection whose peer is lost', () => {
  it('fails its windows with PEER_LOST, and frees them when they are closed', async () => {
    await runJob(alone, async ({ runtime, rankwire, assert }) => {
      const other = await rankwire.init({ job: false });
      const listener = await runtime.listen({ port: 0 });
      const ends = await Promise.all([listener.accept(), other.connect({ port: listener.port })]);
      const [window] = await Promise.all(ends.map((end) => end.allocateWindow(4096)));
      await window.put(Uint8Array.of(1), { to: 1 });
      await other.close();
      await ends[0].closed;

      const lost = { code: 'PEER_LOST' };
      await assert.rejects(window.put(Uint8Array.of(1), { to: 1 }), lost);
      await assert.rejects(window.fence(), lost);
      assert.throws(() => window.fetchAddSync(1, { at: 1 }), lost);
      await assert.rejects(ends[0].allocateWindow(4096), lost);
      assert.equal(window.local.length, 4096);
      await window.close();
      assert.equal(runtime.stats().memory_shared_bytes, 0);
      await assert.rejects(window.put(Uint8Array.of(1), { to: 1 }), { code: 'CLOSED' });
    });
  });

  it("touches none of the program's descriptors after its runtime has closed", async () => {
    await runJob(alone, async ({ runtime, rankwire, assert, require }) => {
      const { fstatSync, openSync } = require('node:fs');
      const other = await rankwire.init({ job: false });
      const listener = await runtime.listen({ port: 0 });
      const [connection] = await Promise.all([listener.accept(), other.connect({ port: listener.port })]);
      await other.close();
      await connection.closed;
      await runtime.close();
      const files = Array.from({ length: 30 }, (_, index) => openSync(`${process.argv[2]}/file${index}`, 'w+'));
      await assert.rejects(connection.allocateWindow(4096), { code: /CLOSED|PEER_LOST/ });
      for (const file of files) assert.equal(fstatSync(file).size, 0);
    });
  });
});

it('large shared buffers that are dropped are collected without being asked for', async () => {
  await runJob(alone, async ({ runtime, assert, require }) => {
    for (let count = 0; count < 50; count++) {
      runtime.alloc(100e6)[0] = 1;
      await require('node:timers/promises').setTimeout(5);
    }
    assert(runtime.stats().memory_shared_bytes < 25 * 100e6);
  });
});

it('a worker thread that is terminated leaves no descriptor and no shared memory behind', async () => {
  await runJob({ size: 1, init: false }, async ({ assert, require }) => {
    const { listDescriptors } = require('./test/support/descriptors');
    const mapped = () =>
      require('node:fs')
        .readFileSync('/proc/self/maps', 'latin1')
        .match(/(?<=memfd:)rankwire-\w+/g) ?? [];
    const code = `(async () => {
      const runtime = await require(${JSON.stringify(require.resolve('rankwire'))}).init({ job: false });
      const listener = await runtime.listen({ port: 0 });
      const ends = await Promise.all([listener.accept(), runtime.connect({ port: listener.port })]);
      const [window] = await Promise.all(ends.map((end) => end.allocateWindow(1 << 20)));
      globalThis.kept = [runtime.alloc(64).fill(1), runtime.alloc(1 << 20).fill(1)];
      await window.put(kept[1], { to: 1 });
      require('node:worker_threads').parentPort.postMessage('ready');
      await listener.accept();
    })()`;
    const runAndTerminate = async () => {
      const worker = new (require('node:worker_threads').Worker)(code, { eval: true });
      await require('node:events').once(worker, 'message');
      assert.deepEqual(new Set(mapped()), new Set(['rankwire-heap', 'rankwire-ring']));
      await worker.terminate();
      assert.deepEqual(mapped(), []);
      return listDescriptors();
    };
    // The first worker makes Node open a few of its own.
    const before = await runAndTerminate();
    assert.deepEqual(await runAndTerminate(), before);
    assert(!before.some((target) => target.includes('rankwire')));
  });
});

describe('a handshake', () => {
  it('leaves nothing open, at whatever moment either runtime closes', async () => {
    await runJob({ size: 1, init: false }, async ({ rankwire, assert, require }) => {
      const { setImmediate, setTimeout } = require('node:timers/promises');
      const descriptors = () => require('node:fs').readdirSync('/proc/self/fd').length;
      let open = 0;
      const slow = rankwire.defineComponent({
        framework: 'transport',
        name: 'slow',
        priority: 99,
        async open() {
          for (let turn = 0; turn < 4; turn++) await setImmediate();
          open++;
          const attributes = { maxFragment: 1024, eagerLimit: 1024 };
          return { attributes, address: null, whyUnreachable: () => 'never', addPeer() {}, close: () => void open-- };
        },
      });
      const start = () => rankwire.init({ job: false, components: [slow], params: { transport: '^ofi,verbs,ugni' } });
      let before;
      for (let step = 0; step < 60; step++) {
        const runtimes = [await start(), await start()];
        const listener = await runtimes[0].listen({ port: 0 });
        const outcomes = Promise.allSettled([listener.accept(), runtimes[1].connect({ port: listener.port })]);
        for (let turn = 0; turn < step >> 1; turn++) await setImmediate();
        await runtimes[step & 1].close();
        await runtimes[1 - (step & 1)].close();
        for (const { reason } of await outcomes) if (reason) assert(reason instanceof rankwire.RankwireError, reason);
        await setTimeout(5);
        before ??= descriptors();
      }
      for (let tries = 0; tries < 100 && (open > 0 || descriptors() > before); tries++) await setTimeout(20);
      assert.equal(open, 0);
      assert(descriptors() <= before);
    });
  });

  it('costs a listener nothing when its caller is killed, at any step', async () => {
    await runJob(alone, async ({ runtime, rankwire, assert, require }) => {
      const { spawn } = require('node:child_process');
      const { once } = require('node:events');
      const listener = await runtime.listen({ port: 0 });
      const caller = (lines) => `
        const { prototype } = require('./dist/framework/sockets/descriptor-stream').DescriptorStream, { write } = prototype;
        let said = 0;
        prototype.write = function (...line) {
          const count = write.apply(this, line);
          if (++said === ${lines}) process.kill(process.pid, 'SIGKILL');
          return count;
        };
        require('rankwire').init({ job: false }).then((runtime) => runtime.connect({ port: ${listener.port} }));`;
      const ends = [1, 2, 3, 4, 5].map((lines) => once(spawn(process.execPath, ['-e', caller(lines)]), 'exit'));
      for (const [, signal] of await Promise.all(ends)) assert.equal(signal, 'SIGKILL');

      const client = await rankwire.init({ job: false });
      const [accepted, connection] = await Promise.all([listener.accept(), client.connect({ port: listener.port })]);
      await connection.send(Uint8Array.of(5), { to: 0 });
      assert.deepEqual((await accepted.recvMessage()).data, Uint8Array.of(5));
      assert.equal(runtime.stats().peers_connected, 1);
      assert.deepEqual(runtime.pending(), []);
      await client.close();
    });
  });
});

it('a job that is killed leaves no file, shared memory or socket behind', async () => {
  const { ranks } = await runJob({ keepGoing: true }, async ({ runtime, world, rank, require }) => {
    const { readdirSync, readlinkSync } = require('node:fs');
    const window = await world.allocateWindow(1 << 20);
    await window.put(runtime.alloc(1 << 20), { to: 1 - rank });
    await world.barrier();
    const targetsIn = (folder) =>
      readdirSync(folder).flatMap((name) => {
        try {
          return readlinkSync(`${folder}/${name}`);
        } catch {
          return [];
        }
      });
    const mapped = require('node:fs').readFileSync('/proc/self/maps', 'utf8').split('\n');
    const shared = mapped.filter((line) => / rw-s /.test(line)).map((line) => line.split(/\s+/)[5]);
    require('node:fs').writeSync(1, JSON.stringify([...targetsIn('/proc/self/fd'), ...shared]));
    process.kill(process.pid, 'SIGKILL');
  });
  const held = ranks.flatMap(({ stdout }) => JSON.parse(stdout));
  expect(held.filter((target) => target.startsWith('/memfd:rankwire')).length).toBeGreaterThan(0);
  // Whatever has no name goes with its last holder.
  expect(held.filter((target) => target.startsWith('/') && !/^\/(memfd:|dev\/null)/.test(target))).toEqual([]);
  const inodes = held.flatMap((target) => /^socket:\[(\d+)]/.exec(target)?.[1] ?? []);
  const sockets = readFileSync('/proc/net/unix', 'utf8').split('\n');
  expect(sockets.filter((line) => inodes.includes(line.split(/\s+/)[6]))).toEqual([]);
});
