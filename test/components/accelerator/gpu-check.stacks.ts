import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { NO_COMPILER, standInCuda } from '../../support/devices';
import { describeIf } from '../../support/requires';

function gpuCheck(args, env = {}) {
  const command = [join(__dirname, '../../../dist/cli/main.js'), 'gpu-check', ...args];
  return spawnSync(process.execPath, command, { encoding: 'utf8', env: { ...process.env, ...env }, timeout: 100_000 });
}

describeIf(NO_COMPILER)('gpu-check, on the stand-in driver', () => {
  const onStandIn = (args, env?) =>
    gpuCheck(['--mib', '2', '--mca', 'accelerator_cuda_library', standInCuda(), ...args], env);

  it('passes', () => {
    const { status, stdout } = onStandIn(['--json'], { STAND_IN_CUDA_SEED: '2' });
    const report = JSON.parse(stdout);
    expect(report.checks.filter(({ failure }) => failure)).toEqual([]);
    expect([status, report.device, report.timings.length]).toEqual([0, 'Stand-in GPU 0', 11]);
  });

  it.each([
    ['no managed memory', ['--mca', 'accelerator_cuda_device', '1'], '', /^FAIL .* has no managed memory/m],
    ['wrong kernels', [], 'bad-kernels', /^FAIL +a column.*no kernel was used/m],
    ['no IPC', [], 'no-ipc', /^FAIL +a message between two ranks.*went through the host/m],
  ])('fails on a GPU with %s', (_, args, fault, line) => {
    const stdout = expect.stringMatching(line);
    expect(onStandIn(args, { STAND_IN_CUDA_FAULT: fault })).toMatchObject({ status: 1, stdout });
  });

  it('fails with no GPU', () => {
    const stderr = expect.stringContaining('CUDA_ERROR_NO_DEVICE');
    expect(onStandIn([], { CUDA_VISIBLE_DEVICES: '' })).toMatchObject({ status: 1, stderr });
  });
});

(existsSync('/dev/nvidiactl') ? describe : describe.skip)('gpu-check, on a real GPU', () => {
  it('passes', () => {
    expect(gpuCheck([])).toMatchObject({ status: 0, stdout: expect.not.stringContaining('FAIL') });
  });
});
