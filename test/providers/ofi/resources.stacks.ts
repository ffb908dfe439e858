import { runJob } from '../../support/job';
import { LIBFABRICS, NO_LIBFABRIC_HEADERS, strictLibfabric } from '../../support/libfabric';
import { describeIf } from '../../support/requires';

const OFI = { transport: 'ofi,self', transport_ofi_loss_timeout: '2s' };
const FEW_DESCRIPTORS = ['prlimit', '--nofile=128'];

/** Rank 0 sends first. Rank `input.rank` has `input.left` descriptors, for `input.ms` if that is given. */
async function pingPong({ world, rank, require, input }) {
  const fs = require('node:fs');
  const sleep = require('node:timers/promises').setTimeout;
  const hoard = [];
  const release = (count = hoard.length) => hoard.splice(0, count).forEach((fd) => fs.closeSync(fd));
  try {
    while (rank === input?.rank) hoard.push(fs.openSync('/dev/null'));
  } catch {
    release(input.left);
    if (input.ms) setTimeout(release, input.ms);
  }
  const [data, other] = [new Uint8Array(8), 1 - rank];
  try {
    if (rank === 0) await sleep(200).then(() => world.send(data, { to: other }));
    await world.recv(data, { from: other });
    if (rank === 1) await world.send(data, { to: other });
    return 'done';
  } catch ({ code, message }) {
    return `${code} ${message}`;
  } finally {
    release();
  }
}

const exhausted = (limit: string) => expect.stringMatching(`^RESOURCE_EXHAUSTED.*${limit}`);
const lost = (why: string) => expect.stringMatching(`^PEER_LOST.*${why}`);

for (const { name, library, missing } of LIBFABRICS) {
  describeIf(missing)(`ofi on ${name}`, () => {
    const params = { ...OFI, transport_ofi_library: library };

    it.concurrent.each([
      ['accept', 1, [lost('on its side.*ulimit -n'), exhausted('ulimit -n')]],
      ['connect', 0, [exhausted('ulimit -n'), lost('on its side.*ulimit -n')]],
    ])('tells both ranks when libfabric has no descriptor to %s with', async (_, rank, outcomes) => {
      const options = { params, wrapper: FEW_DESCRIPTORS, input: { rank, left: 1 } };
      expect((await runJob(options, pingPong)).results).toEqual(outcomes);
    });

    it.concurrent.each([0, 1])('outlasts a short lack of descriptors, with %d left', async (left) => {
      const options = { params: { ...params, transport_ofi_loss_timeout: '10s' }, wrapper: FEW_DESCRIPTORS };
      const { results } = await runJob({ ...options, input: { rank: 0, left, ms: 700 } }, pingPong);
      expect(results).toEqual(['done', 'done']);
    });

    it('names the limit, however few descriptors there are to open with, and opens once there are enough', async () => {
      const options = { size: 1, init: false as const, wrapper: FEW_DESCRIPTORS, input: params };
      const { results } = await runJob(options, async ({ rankwire, require, input }) => {
        const fs = require('node:fs');
        const { openOfi } = require('./dist/providers/ofi/module');
        const runtime = await rankwire.init({ params: { ...input, transport: 'self' } });
        const { entries } = runtime.registry
          .catalogues()
          .find(({ entries }) => entries.some(({ name }) => name === 'ofi'));
        const { context } = entries.find(({ name }) => name === 'ofi');
        const [hoard, failures] = [[], new Set()];
        try {
          for (;;) hoard.push(fs.openSync('/dev/null'));
        } catch {
          // That is all of them.
        }
        for (; hoard.length > 0; fs.closeSync(hoard.pop())) {
          try {
            const module = openOfi(context, { job: { rank: 0, size: 1, singleHost: true } });
            module.close();
            return { failures: [...failures], canSleep: module.descriptors.length === 2 };
          } catch ({ code, message }) {
            failures.add(message.includes('ulimit -n') ? code : message);
          }
        }
      });
      expect(results[0]).toEqual({ failures: ['RESOURCE_EXHAUSTED'], canSleep: true });
    });

    it('hands no descriptor on to a child', async () => {
      const { results } = await runJob({ params, init: false }, async ({ rankwire, rank, require }) => {
        const inherited = () => String(require('node:child_process').execFileSync('ls', ['/proc/self/fd']));
        const before = inherited();
        const runtime = await rankwire.init();
        const onceOpen = inherited();
        await (rank === 0 ? runtime.world.send(new Uint8Array(1), { to: 1 }) : runtime.world.recvMessage());
        const onceConnected = inherited();
        await runtime.close();
        return { before, after: [onceOpen, onceConnected] };
      });
      for (const { before, after } of results) expect(after).toEqual([before, before]);
    });

    it('leaves no descriptor behind a terminated worker', async () => {
      const options = { size: 1, init: false as const, input: params };
      const { results } = await runJob(options, async ({ rankwire, require, input }) => {
        const source = `
          const { parentPort, workerData: { path, params, port } } = require('node:worker_threads');
          require(path).init({ params }).then(async (runtime) => {
            const connection = await runtime.connect({ port, token: 't' });
            await connection.send(new Uint8Array(1 << 20), { to: 1 - connection.rank });
            parentPort.postMessage('sent');
            Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
          });`;
        const counts = [];
        while (counts.length < 3) {
          const runtime = await rankwire.init({ params: input });
          const listener = await runtime.listen({ port: 0, token: 't' });
          const workerData = { path: require.resolve('rankwire'), params: input, port: listener.port };
          const worker = new (require('node:worker_threads').Worker)(source, { eval: true, workerData });
          const { value: connection } = await listener[Symbol.asyncIterator]().next();
          await Promise.all([connection.recvMessage(), require('node:events').once(worker, 'message')]);
          await worker.terminate();
          await runtime.close();
          counts.push(require('node:fs').readdirSync('/proc/self/fd').length);
        }
        return counts;
      });
      expect(results[0]).toEqual(Array(3).fill(results[0][0]));
    });

    it("neither joins a worker by the shm provider, nor leaves the worker's file behind", async () => {
      const options = { size: 1, input: { ...params, transport_ofi_provider: 'shm' } };
      const { results } = await runJob({ ...options, params: options.input }, async ({ runtime, require, input }) => {
        const { port } = await runtime.listen({ port: 0, token: 't' });
        const source = `
          const { parentPort, workerData: { path, params, port } } = require('node:worker_threads');
          setInterval(() => {}, 1000);
          require(path).init({ params })
            .then((runtime) => runtime.connect({ port, token: 't' }))
            .catch(({ message }) => parentPort.postMessage(message));`;
        const workerData = { path: require.resolve('rankwire'), params: input, port };
        const worker = new (require('node:worker_threads').Worker)(source, { eval: true, workerData });
        const files = () =>
          require('node:fs')
            .readdirSync('/dev/shm')
            .filter((file) => file.startsWith(`${process.pid}:`)).length;
        const [refusal] = await require('node:events').once(worker, 'message');
        const before = files();
        await worker.terminate();
        return [refusal, before, files()];
      });
      expect(results[0]).toEqual([expect.stringMatching(/two runtimes of one process/), 2, 1]);
    });
  });
}

describeIf(LIBFABRICS[0].missing)('ofi', () => {
  it.concurrent('tells both ranks when one has no descriptor for the lifeline', async () => {
    const options = { params: OFI, wrapper: FEW_DESCRIPTORS, input: { rank: 1, left: 0 } };
    const { results } = await runJob(options, pingPong);
    expect(results).toEqual([expect.stringMatching(/^PEER_LOST/), exhausted('ulimit -n')]);
  });

  it.concurrent('tells both ranks when libfabric has no address space for a connection', async () => {
    const params = { ...OFI, transport_ofi_provider: 'tcp;ofi_rxm' };
    const { results } = await runJob({ params }, async ({ world, rank, require }) => {
      if (rank === 1) {
        const [, kib] = /VmSize:\s*(\d+)/.exec(require('node:fs').readFileSync('/proc/self/status', 'latin1'));
        const limit = `--as=${Number(kib) * 1024 + (12 << 20)}`;
        require('node:child_process').execFileSync('prlimit', ['--pid', String(process.pid), limit]);
      }
      const trade = [world.send(new Uint8Array(30_000), { to: 1 - rank }), world.recvMessage({ from: 1 - rank })];
      return Promise.all(trade).catch(({ code, message }) => `${code} ${message}`);
    });
    expect(results).toEqual([lost('ulimit -v'), exhausted('ulimit -v')]);
  });

  it.concurrent('outwaits a peer that stops after the introduction, while libfabric refuses to send', async () => {
    const { results } = await runJob({ params: OFI }, async ({ world, rank, require }) => {
      if (rank === 0) return world.send(Uint8Array.of(7), { to: 1 }).then(() => 'sent');
      const { prototype } = require('./dist/providers/ofi/fabric').Fabric;
      const { insert } = prototype;
      prototype.insert = function (name) {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000);
        return insert.call(this, name);
      };
      return (await world.recvMessage()).data[0];
    });
    expect(results).toEqual(['sent', 7]);
  });
});

describeIf(NO_LIBFABRIC_HEADERS)('ofi on the strict double', () => {
  const refusing = (call: string) => ({
    params: { ...OFI, ...strictLibfabric('plain') },
    env: { STRICT_REFUSE: call },
  });

  it.concurrent('gives up on a provider that takes no send and does not say why', async () => {
    const { results } = await runJob(refusing('send'), pingPong);
    expect(results).toEqual([lost('took nothing for 2000 ms'), lost('took nothing for 2000 ms')]);
  });

  it.concurrent('gives up on a provider that has no memory for a receive', async () => {
    const { results } = await runJob(refusing('recv'), pingPong);
    expect(results).toContainEqual(exhausted('ulimit -v'));
    expect(results).not.toContain('done');
  });
});
