import { cudaParams, NO_COMPILER, NO_OPENCL } from '../../support/devices';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';
import { compareWithHost } from './collectives';

const input = { bytes: 2 ** 19 };

describeIf(NO_COMPILER)('long collectives of device buffers, on the stand-in driver', () => {
  it.each([
    [3, ''],
    [4, '^(allreduce|reduceScatter)$'],
  ])('touch no host memory among %d ranks', async (size, only) => {
    const env = { STAND_IN_CUDA_SEED: String(size) };
    const { results } = await runJob({ size, params: cudaParams(), env, input: { ...input, only } }, compareWithHost);
    expect(results.flatMap(Object.entries).filter(([, { hostBytes }]) => hostBytes !== 0)).toEqual([]);
  });

  it.each([
    ['kernels that give wrong results', 'bad-kernels', {}, /kernel for the sum of float32 failed its check/],
    ['kernels turned off', '', { typerep_reduce_kernels: false }, /^$/],
    ['no room for a temporary buffer', '', { typerep_device_scratch: 0 }, /^$/],
  ])('reduce on the host with %s', async (_, fault, params, warning) => {
    const options = { params: { ...cudaParams(), ...params }, env: { STAND_IN_CUDA_FAULT: fault } };
    const { ranks } = await runJob({ ...options, input: { ...input, only: 'overlapping' } }, compareWithHost);
    expect(Object.values(ranks[0].result)).toEqual([{ hostBytes: 2 * input.bytes, launches: 0 }]);
    expect(ranks[0].stderr).toMatch(warning);
  });
});

describeIf(NO_OPENCL)('long collectives of device buffers, on opencl', () => {
  it('are reduced by kernels', async () => {
    const { results } = await runJob({ params: { accelerator: 'opencl' }, input }, compareWithHost);
    expect(results.map(({ allreduce }) => allreduce.launches)).toEqual([1, 1]);
  });
});
