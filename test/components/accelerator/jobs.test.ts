import { describeConformance } from '../../support/conformance';
import { ACCELERATOR_CASES, cudaParams, NO_COMPILER, NO_OPENCL, standInCuda } from '../../support/devices';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';

// Each transport's own run of the suite takes the machine's accelerator, which without a GPU is OpenCL.
describeIf(NO_COMPILER)('cuda, on the stand-in driver', () => {
  describeConformance({ transport: 'shm', filter: '^devices:', params: cudaParams() });

  it('has device memory that the host cannot touch', async () => {
    const { ranks } = await runJob({ size: 1, params: cudaParams(), mayFail: true }, ({ runtime, require }) => {
      return new Uint8Array(require('koffi').view(runtime.allocDevice(8).pointer, 8))[0];
    });
    expect(ranks[0].signal).toBe('SIGSEGV');
  });

  it.each([
    ['bad-kernels', /kernel for packing failed its check .*where the host has/],
    ['no-jit', /kernel for packing failed its check .*JIT_COMPILER_NOT_FOUND/],
  ])('warns once of %s, and gives the right bytes without them', async (fault, warning) => {
    const options = { size: 1, params: cudaParams(), env: { STAND_IN_CUDA_FAULT: fault } };
    const { ranks } = await runJob(options, ({ runtime, rankwire: { types }, assert, require }) => {
      const { upload, download, pattern } = require('./test/support/stand-in').standInOf(runtime);
      const type = types.vector({ count: 100, blockLength: 1, stride: 3, of: types.int32 });
      const [data, packed] = [pattern(1200, 1), pattern(400, 2)];
      const buffer = upload(data);
      for (const target of [buffer, buffer, data]) runtime.typerep.unpack(packed, target, { type });
      assert.deepEqual(download(buffer), data);
      return runtime.stats();
    });
    expect(ranks[0].result).toMatchObject({ typerep_kernel_launches: 0, typerep_kernels_refused: 1 });
    expect(ranks[0].stderr.trim().split('\n')).toEqual([expect.stringMatching(warning)]);
  });
});

for (const { name, missing, params } of ACCELERATOR_CASES) {
  describeIf(missing)(`a program on ${name}`, () => {
    it('makes the garbage collector run for large device buffers that are dropped', async () => {
      const { results } = await runJob({ size: 1, params: params() }, async ({ runtime, require }) => {
        for (let count = 0; count < 12; count++) {
          runtime.allocDevice(40e6);
          await require('node:timers/promises').setTimeout(5);
        }
        return runtime.stats().accelerators_device_bytes;
      });
      expect(results[0]).toBeLessThan(12 * 40e6);
    });

    it('gets device memory back by collection, and exits without closing', async () => {
      const options = { size: 1, params: params(), nodeArgs: ['--expose-gc'], close: false };
      const { results } = await runJob(options, async ({ runtime, require }) => {
        const kept = runtime.allocDevice(1000).subarray(10);
        for (let i = 0; i < 10; i++) runtime.allocDevice(4096);
        while (runtime.stats().accelerators_device_bytes > 1000) {
          globalThis.gc();
          await require('node:timers/promises').setTimeout(5);
        }
        return runtime.typerep.copy(kept, new Uint8Array(990));
      });
      expect(results).toEqual([990]);
    });
  });
}

describeIf(NO_COMPILER || NO_OPENCL)('a program with both accelerators', () => {
  it('loads each driver only when asked, copies between them, and keeps its signal handlers', async () => {
    const params = { accelerator_cuda_library: standInCuda() };
    await runJob({ size: 1, params }, async ({ runtime, world, require, assert }) => {
      const read = (file) => require('node:fs').readFileSync(`/proc/self/${file}`, 'utf8');
      const drivers = () => [...new Set(read('maps').match(/libcuda|libOpenCL/g))].sort();
      const caughtSignals = () => /SigCgt:.*(\w{7})$/m.exec(read('status'))[1];
      const [data, back] = [Uint8Array.of(1, 2, 3), new Uint8Array(3)];
      await Promise.all([world.send(data, { to: 0 }), world.recv(new Uint8Array(3))]);
      const deviceCode = Object.keys(require.cache).filter((file) => /dist\/.*(accelerator|device|ipc)/.test(file));
      assert.deepEqual([...drivers(), ...deviceCode], []);
      const first = runtime.wrapDevice(runtime.allocDevice(3).pointer, 3);
      assert.deepEqual(drivers(), ['libcuda']);
      const before = caughtSignals();
      const second = runtime.wrapDevice(runtime.allocDevice(3, { accelerator: 'opencl' }).pointer, 3);
      assert.deepEqual([first.accelerator, second.accelerator, caughtSignals()], ['cuda', 'opencl', before]);
      runtime.typerep.copy(data, first);
      runtime.typerep.copy(first, second);
      runtime.typerep.copy(second, back);
      assert.deepEqual(back, data);
    });
  });
});
