import { cudaParams, NO_COMPILER } from '../../support/devices';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';

describeIf(NO_COMPILER)('a busy device, on the stand-in driver', () => {
  it("holds up promise calls without blocking the thread, in the order of a program's own stream", async () => {
    await runJob({ params: cudaParams() }, async ({ runtime, world, rank, rankwire, assert, require }) => {
      const gpu = require('./test/support/stand-in').standInOf(runtime);
      const { driver, occupy, download, costOf } = gpu;
      const [peer, size, BUSY_MS] = [1 - rank, 3 * 2 ** 19, 30];
      const stream = driver.get('cuStreamCreate', 1);
      const [source, into, exposed] = [0, 1, 2].map(() => runtime.allocDevice(size));
      const [window, onHost] = [await world.createWindow(exposed), Buffer.alloc(size)];
      const sourceWindow = await world.createWindow(source);
      const pieces = (buffer) => Array.from({ length: 30 }, (_, i) => buffer.subarray(1000 * i, 1000 * (i + 1)));
      const exchange = (data, target) => [world.send(data, { to: peer }), world.recv(target)];
      const greatest = { op: 'max', type: rankwire.types.uint8 };
      const [short, long] = [30_000, size];

      // Each gives the promises of what it started, and last a check of the result.
      const calls = {
        'short messages': (value) => [
          ...pieces(source).map((piece) => world.send(piece, { to: peer })),
          ...pieces(into).map((piece) => world.recv(piece)),
          () => assert.ok(download(into.subarray(0, short)).equals(Buffer.alloc(short, value))),
        ],
        'short messages from the host': (value) => [
          ...pieces(Buffer.alloc(short, value)).map((piece) => world.send(piece, { to: peer })),
          ...pieces(into).map((piece) => world.recv(piece, { timeout: BUSY_MS * 100 })),
          () => assert.ok(download(into.subarray(0, short)).equals(Buffer.alloc(short, value))),
        ],
        'a long message': (value) => [
          ...exchange(source, into),
          () => assert.ok(download(into).equals(Buffer.alloc(long, value))),
        ],
        'a long message to the host': (value) => [
          ...exchange(source, onHost),
          () => assert.ok(onHost.equals(Buffer.alloc(long, value))),
        ],
        'a long message from the host': (value) => [
          ...exchange(Buffer.alloc(long, value), into),
          () => assert.ok(download(into).equals(Buffer.alloc(long, value))),
        ],
        'a long allreduce': (value) => [
          world.allreduce(source, { ...greatest, into }),
          () => assert.ok(download(into).equals(Buffer.alloc(long, value))),
        ],
        'a short allreduce': (value) => [
          world.allreduce(source, { ...greatest, into, count: short }),
          () => assert.ok(download(into.subarray(0, short)).equals(Buffer.alloc(short, value))),
        ],
        'a put': (value) => [
          window.put(source, { to: peer, offset: 0 }),
          window.fence(),
          () => assert.ok(download(exposed).equals(Buffer.alloc(long, value))),
        ],
        "a get from a window that its owner's stream has written": (value) => [
          sourceWindow.fence().then(() => sourceWindow.get(into, { from: peer, offset: 0 })),
          () => assert.ok(download(into).equals(Buffer.alloc(long, value))),
        ],
      };

      // The first use of a way checks it, which does wait.
      await Promise.all(exchange(source, into));
      await world.allreduce(source, { ...greatest, into });
      let value = 0;
      for (const [name, start] of Object.entries(calls)) {
        await world.barrier();
        occupy(stream, BUSY_MS / (1 + rank));
        driver.call('cuMemsetD8Async', Number(source.pointer), ++value, size, stream);
        let steps;
        const { blocked } = await costOf(() => {
          assert.equal(source.after(BigInt(stream)), source);
          return Promise.all((steps = start(value)));
        });
        assert.equal(blocked, 0, name);
        steps.at(-1)();
      }

      // The copies of several messages are queued together, and timers run while they wait.
      occupy(0, BUSY_MS);
      const sent = pieces(source).flatMap((piece) => [
        world.send(piece, { to: rank }),
        world.recv(onHost, { from: rank }),
      ]);
      assert.equal(gpu.library.func('size_t stand_in_pending()')(), 8);
      assert.equal(await Promise.race([sent[0], require('node:timers/promises').setTimeout(1, 'timer')]), 'timer');
      await Promise.all(sent);

      // A send that is given up is never delivered, and a receive that has its message cannot be.
      occupy(0, BUSY_MS);
      const { blocked } = await costOf(async () => {
        const abandoned = world.send(source.subarray(0, 8), { to: rank, timeout: 1 });
        await assert.rejects(abandoned, { code: 'TIMEOUT' });
        assert.equal(world.peek({ from: rank }), null);
        occupy(0, BUSY_MS);
        await world.send(Buffer.from('kept'), { to: rank });
        await world.recv(into, { from: rank, timeout: 1 });
      });
      assert.deepEqual([blocked, String(download(into.subarray(0, 4)))], [0, 'kept']);

      assert.equal(runtime.stats().typerep_staging_bytes, gpu.counts().pinnedBytes);
      assert.ok(gpu.counts().pinnedBytes <= 8 * 2 * 512 * 1024);
      await window.close();
      await sourceWindow.close();
    });
  });
});
