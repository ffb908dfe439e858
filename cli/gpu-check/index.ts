import { join } from 'node:path';
import { commandLineEnvironment } from '../../config';
import { init, launch } from '../../index';
import type { McaOptions } from '../command';
import { BareGpu } from './bare-gpu';
import { CHECKS, runChecks, type CheckResult } from './checks';
import { timeCopies, type Timing } from './timings';

export interface GpuCheckOptions extends McaOptions {
  readonly json?: boolean;
  readonly mib: number;
}

interface Findings {
  readonly checks: readonly CheckResult[];
  readonly timings: readonly Timing[];
}

const allPassed = (checks: readonly CheckResult[]) => checks.every(({ failure }) => failure === undefined);

/** Fails if a check does. A timing that misses its goal is only reported. */
export async function gpuCheck({ mca = [], json, mib }: GpuCheckOptions): Promise<void> {
  Object.assign(process.env, commandLineEnvironment([...mca, ['accelerator', 'cuda']], process.env));
  const bytes = mib * 2 ** 20;
  const { device, ...alone } = await checkAlone(bytes);
  const findings = allPassed(alone.checks) ? [alone, await checkPair(bytes)] : [alone];
  const [checks, timings] = [findings.flatMap((found) => found.checks), findings.flatMap((found) => found.timings)];
  const passed = allPassed(checks);
  if (!passed) process.exitCode = 1;
  if (json) return console.log(JSON.stringify({ device, passed, checks, bytes, timings }, null, 2));
  console.log(device);
  for (const { name, failure } of checks) console.log(failure ? `FAIL  ${name}: ${failure}` : `ok    ${name}`);
  if (timings.length > 0) console.log(`\n${mib} MiB, against the driver's own copy:`);
  for (const timing of timings) console.log(describe(timing));
}

async function checkAlone(bytes: number): Promise<Findings & { device: string }> {
  const runtime = await init({ job: false });
  try {
    const gpu = new BareGpu(runtime);
    const checks = await runChecks(CHECKS, runtime, gpu);
    return { device: gpu.name, checks, timings: allPassed(checks) ? await timeCopies(runtime, gpu, bytes) : [] };
  } finally {
    await runtime.close();
  }
}

async function checkPair(bytes: number): Promise<Findings> {
  const args = [join(__dirname, 'rank.js'), String(bytes)];
  const { status, ranks } = await launch({ size: 2, args, capture: true });
  for (const { stderr } of ranks) process.stderr.write(stderr);
  if (status !== 0)
    return { checks: [{ name: 'two ranks', failure: `they ended with status ${status}` }], timings: [] };
  const [first, second] = ranks.map(({ stdout }): Findings => JSON.parse(stdout));
  return { checks: first.checks.map((check, i) => (check.failure ? check : second.checks[i])), timings: first.timings };
}

function describe({ name, gigabytesPerSecond, ratio, goal }: Timing): string {
  const verdict = goal ? `  ${ratio <= goal ? 'meets' : 'MISSES'} the goal of ${goal}x` : '';
  return `${name.padEnd(28)}${gigabytesPerSecond.toFixed(1).padStart(8)} GB/s${ratio.toFixed(2).padStart(8)}x${verdict}`;
}
