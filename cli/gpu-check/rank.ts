// One of the two ranks that `rankwire gpu-check` starts. It prints what it found as one line of JSON.
import { init } from '../../index';
import { BareGpu } from './bare-gpu';
import { runChecks } from './checks';
import { PAIR_CHECKS } from './pair-checks';
import { timePair } from './timings';

async function main(): Promise<void> {
  const runtime = await init();
  const gpu = new BareGpu(runtime);
  const checks = await runChecks(PAIR_CHECKS, runtime, gpu);
  const failures = await runtime.world.allreduce(checks.filter(({ failure }) => failure).length, { op: 'sum' });
  const timings = failures === 0 ? await timePair(runtime, gpu, Number(process.argv[2])) : [];
  console.log(JSON.stringify({ checks, timings }));
  await runtime.close();
}

void main();
