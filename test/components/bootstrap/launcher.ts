import { execute, missingCommand, rankCommand } from '../../support/launchers';
import { describeIf } from '../../support/requires';

/** What must hold under every launcher. `passing` sets a priority of 77, and `keeping` lets survivors go on. */
export function describeLauncher({ name, launcher, passing, keeping, wrapper = [] }) {
  describeIf(missingCommand(launcher[0]))(`a job under the ${name} bootstrap`, () => {
    test('passes parameters on, sends round a ring, and ends well with or without close()', async () => {
      const ring = rankCommand(async ({ init }) => {
        const runtime = await init();
        const { rank, size } = runtime.world;
        const into = new Int32Array(1);
        await Promise.all([
          runtime.world.send(Int32Array.of(rank), { to: (rank + 1) % size }),
          runtime.world.recv(into),
        ]);
        const bootstrap = runtime.registry.catalogues()[0].entries.find(({ module }) => module);
        const priority = runtime.registry.configuration
          .report()
          .find(({ name }) => name === 'transport_shm_priority').value;
        if (rank === 0) await runtime.close();
        return { rank, size, from: into[0], name: bootstrap.name, singleHost: bootstrap.module.singleHost, priority };
      });
      expect(await execute([...launcher, ...passing, '-n', '3', ...ring])).toMatchObject({
        status: 0,
        results: [0, 1, 2].map((rank) => ({
          rank,
          size: 3,
          from: (rank + 2) % 3,
          name,
          singleHost: true,
          priority: 77,
        })),
      });
    });

    test('carries strings of any length and content', async () => {
      const exchange = rankCommand(async ({ init }) => {
        const { module } = (await init()).registry.catalogues()[0].entries.find(({ module }) => module);
        const textOf = (rank) => `a=b \u00e9\n\0${rank}`.repeat(10_000);
        module.put('long', textOf(module.rank));
        module.put('empty', '');
        await module.fence();
        const other = 1 - module.rank;
        return { intact: module.get(other, 'long') === textOf(other), empty: module.get(other, 'empty') };
      });
      const result = { intact: true, empty: '' };
      expect(await execute([...launcher, '-n', '2', ...exchange])).toMatchObject({
        status: 0,
        results: [result, result],
      });
    });

    test('answers a get while a fence that has ended waits for the event loop', async () => {
      const overlap = rankCommand(async ({ init }) => {
        const { module } = (await init()).registry.catalogues()[0].entries.find(({ module }) => module);
        module.put('early', 'yes');
        await module.fence();
        const fence = module.fence();
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
        const value = module.get(1 - module.rank, 'early');
        await fence;
        return value;
      });
      expect(await execute([...launcher, '-n', '2', ...overlap])).toMatchObject({ status: 0, results: ['yes', 'yes'] });
    });

    test("does not give the rank to a rank's children, workers or later runtimes", async () => {
      const family = rankCommand(async ({ init }, require) => {
        const { once } = require('node:events');
        const report = (send) =>
          `require(${JSON.stringify(require.resolve('rankwire'))}).init().then((r) => ${send}(r.world.size))`;
        const child = () =>
          require('node:child_process').spawn(process.execPath, ['-e', report('process.send')], {
            stdio: [0, 1, 2, 'ipc'],
          });
        const [early] = await once(child(), 'message');
        const { world } = await init();
        const worker = new (require('node:worker_threads').Worker)(
          report('require("node:worker_threads").parentPort.postMessage'),
          { eval: true },
        );
        const [[late], [inWorker]] = await Promise.all([once(child(), 'message'), once(worker, 'message')]);
        return { sizes: [world.size, early, late, inWorker, (await init()).world.size] };
      });
      const { status, results, stderr } = await execute([...launcher, '-n', '2', ...family]);
      expect([status, results]).toEqual([0, [0, 1].map(() => ({ sizes: [2, 1, 1, 1, 1] }))]);
      expect(stderr).toMatch(/not part of the job, since an earlier init\(\)/);
    });

    test.each(['before', 'after'])('fails when a rank fails %s joining', async (when) => {
      const failing = rankCommand(async ({ init }) => {
        const { RANKWIRE_RANK, PMI_RANK, PMIX_RANK, FAIL } = process.env;
        const doomed = (RANKWIRE_RANK ?? PMI_RANK ?? PMIX_RANK) === '1';
        await init(doomed && FAIL === 'before' ? { params: { transport: 'misspelt' } } : {});
        if (doomed) process.exit(5);
        setTimeout(() => console.log('outlived'), 60_000);
      });
      const { status, stdout } = await execute([...launcher, '-n', '2', ...failing], { FAIL: when });
      expect(status).toBeGreaterThan(0);
      expect(stdout).not.toContain('outlived');
    });

    test('ends with the status of an abort', async () => {
      const aborting = rankCommand(async ({ init }) => {
        const runtime = await init();
        await runtime.world.barrier();
        if (runtime.world.rank === 1) runtime.abort(3, 'the mesh is inverted');
        setTimeout(() => console.log('outlived'), 60_000);
      });
      const flags = name === 'local' ? keeping : [];
      const { status, stdout, stderr } = await execute([...launcher, ...flags, '-n', '2', ...aborting]);
      expect([status, stdout]).toEqual([3, expect.not.stringContaining('outlived')]);
      expect(stderr).toContain('rank 1 aborts the job with status 3: the mesh is inverted');
    });

    test("keeps survivors talking by the manual's recipe", async () => {
      const survive = rankCommand(async ({ init }) => {
        const runtime = await init();
        const { world } = runtime;
        const into = new Int32Array(1);
        if (world.rank === 2) {
          await Promise.all([0, 1].map((from) => world.recv(into, { from })));
          process.kill(process.pid, 'SIGKILL');
        }
        await world.send(into, { to: 2 });
        const { code } = await world.recv(into, { from: 2 }).catch((error) => error);
        await new Promise((resolve) => setTimeout(resolve, 500));
        await Promise.all([world.send(Int32Array.of(7), { to: 1 - world.rank }), world.recv(into)]);
        await runtime.close();
        return { code, received: into[0] };
      });
      const { results, stderr } = await execute([...launcher, ...keeping, '-n', '3', ...wrapper, ...survive]);
      expect(results).toEqual([0, 1].map(() => ({ code: 'PEER_LOST', received: 7 })));
      expect(stderr).not.toContain('Debugger');
    });
  });
}
