import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describeConformance } from '../../support/conformance';
import { ACCELERATOR_CASES, cudaParams, NO_COMPILER, NO_OPENCL, standInCuda } from '../../support/devices';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';

function gpuCheck(args, env = {}) {
  const command = [join(__dirname, '../../../dist/cli/main.js'), 'gpu-check', ...args];
  return spawnSync(process.execPath, command, { encoding: 'utf8', env: { ...process.env, ...env }, timeout: 100_000 });
}

// Each transport's own run of the suite takes the machine's accelerator, which without a GPU is OpenCL.
describeIf(NO_COMPILER)('cuda, on the stand-in driver', () => {
  describeConformance({ transport: 'shm', filter: '^devices:', params: cudaParams() });

  it('has device memory that the host cannot touch', async () => {
    const { ranks } = await runJob({ size: 1, params: cudaParams(), mayFail: true }, ({ runtime, require }) => {
      return new Uint8Array(require('koffi').view(runtime.allocDevice(8).pointer, 8))[0];
    });
    expect(ranks[0].signal).toBe('SIGSEGV');
  });

  it('passes gpu-check', () => {
    const library = ['--mca', 'accelerator_cuda_library', standInCuda()];
    const { status, stdout } = gpuCheck(['--json', '--mib', '2', ...library]);
    const report = JSON.parse(stdout);
    expect(report.checks.filter(({ failure }) => failure)).toEqual([]);
    expect([status, report.device, report.timings.length]).toEqual([0, 'Stand-in GPU 0', 8]);
  });

  it('fails gpu-check on a GPU that fails a check, or with no GPU', () => {
    const library = ['--mca', 'accelerator_cuda_library', standInCuda()];
    const unmanaged = gpuCheck([...library, '--mca', 'accelerator_cuda_device', '1']);
    expect(unmanaged).toMatchObject({ status: 1, stdout: expect.stringMatching(/^FAIL .* has no managed memory/m) });
    const hidden = gpuCheck(library, { CUDA_VISIBLE_DEVICES: '' });
    expect(hidden).toMatchObject({ status: 1, stderr: expect.stringContaining('CUDA_ERROR_NO_DEVICE') });
  });
});

(existsSync('/dev/nvidiactl') ? describe : describe.skip)('cuda, on a real GPU', () => {
  it('passes gpu-check', () => {
    expect(gpuCheck([])).toMatchObject({ status: 0, stdout: expect.not.stringContaining('FAIL') });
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
      assert.deepEqual(drivers(), []);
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
