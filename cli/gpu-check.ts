import { commandLineEnvironment } from '../config';
import { messageOf } from '../framework/errors';
import { init, type Runtime } from '../index';
import type { McaOptions } from './command';
import { BareGpu } from './gpu-check/bare-gpu';
import { CHECKS } from './gpu-check/checks';
import { timeCopies, type Timing } from './gpu-check/timings';

export interface GpuCheckOptions extends McaOptions {
  readonly json?: boolean;
  readonly mib: number;
}

const GOAL = 1.1;

/** Fails if a check does. A timing that misses its goal is only reported. */
export async function gpuCheck({ mca = [], json, mib }: GpuCheckOptions): Promise<void> {
  Object.assign(process.env, commandLineEnvironment([...mca, ['accelerator', 'cuda']], process.env));
  const runtime = await init({ job: false });
  try {
    const gpu = new BareGpu(runtime);
    const checks = await runChecks(runtime, gpu);
    const passed = checks.every(({ failure }) => failure === undefined);
    const bytes = mib * 2 ** 20;
    const timings = passed ? await timeCopies(runtime, gpu, bytes) : [];
    if (json) console.log(JSON.stringify({ device: gpu.name, passed, checks, bytes, timings }, null, 2));
    else {
      console.log(gpu.name);
      for (const { name, failure } of checks) console.log(failure ? `FAIL  ${name}: ${failure}` : `ok    ${name}`);
      if (passed) console.log(`\n${mib} MiB, against the driver's own copy from or to pinned memory:`);
      for (const timing of timings) console.log(describe(timing));
    }
    if (!passed) process.exitCode = 1;
  } finally {
    await runtime.close();
  }
}

async function runChecks(runtime: Runtime, gpu: BareGpu): Promise<{ name: string; failure?: string }[]> {
  const results = [];
  for (const [name, check] of Object.entries(CHECKS)) {
    try {
      await check(runtime, gpu);
      results.push({ name });
    } catch (error) {
      results.push({ name, failure: messageOf(error) });
    }
  }
  return results;
}

function describe({ name, gigabytesPerSecond, ratio, hasGoal }: Timing): string {
  const verdict = hasGoal ? `  ${ratio <= GOAL ? 'meets' : 'MISSES'} the goal of ${GOAL}x` : '';
  return `${name.padEnd(28)}${gigabytesPerSecond.toFixed(1).padStart(8)} GB/s${ratio.toFixed(2).padStart(8)}x${verdict}`;
}
