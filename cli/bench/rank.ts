// One of the two ranks of `rankwire bench`. Its arguments name the cases; rank 0 prints a line of JSON for each event.
import { writeSync } from 'node:fs';
import { infinityAsText } from '../../config';
import { init, RankwireError, type TransportReport } from '../../index';
import { CASES } from './cases';
import { Workbench, type BenchCase, type Trial } from './workbench';

export interface CaseResult {
  readonly name: string;
  readonly ns: number;
  readonly bytes?: number;
}

export type BenchEvent =
  { transport: TransportReport } | { fresh: CaseResult } | { result: CaseResult } | { stats: Record<string, number> };

const ROUND_MS = 20;
/** They give the JIT compiler time to finish. It takes a rank's core, and comes late to code that long copies run seldom. */
const WARM_UP_ROUNDS = 35;
const ROUNDS = 7;
const FRESH_STEPS = 10_000;

/** Doubles the repeat count until a round takes 20 ms, then gives the median of the timed rounds, in ms a step. */
async function timeStep({ world }: Workbench, trial: Trial): Promise<number> {
  const rounds: number[] = [];
  const elapsed = new Float64Array(1);
  for (let repeats = 1; rounds.length < WARM_UP_ROUNDS + ROUNDS;) {
    await world.barrier();
    const start = performance.now();
    await trial.run(repeats);
    elapsed[0] = performance.now() - start;
    await world.broadcast(elapsed, { root: 0 });
    if (rounds.length < WARM_UP_ROUNDS && elapsed[0] < ROUND_MS) repeats *= 2;
    else rounds.push(elapsed[0] / repeats);
  }
  return rounds.slice(WARM_UP_ROUNDS).sort((a, b) => a - b)[ROUNDS >> 1];
}

async function measure(
  bench: Workbench,
  { name, bytes, operationsPerStep = 1, prepare }: BenchCase,
): Promise<CaseResult> {
  bench.target.fill(0xff);
  const trial = await prepare(bench);
  const ns = ((await timeStep(bench, trial)) * 1e6) / operationsPerStep;
  if (!(await trial.verify())) throw new RankwireError('TRANSFER_FAILED', `${name} delivered wrong bytes`);
  await bench.world.barrier();
  return { name, ns, bytes };
}

/** What a program gets from its first call on: 10,000 round trips, with nothing before them. */
async function measureFresh(bench: Workbench): Promise<CaseResult> {
  const trial = await CASES.find(({ name }) => name === 'latency-8B')!.prepare(bench);
  await bench.world.barrier();
  const start = performance.now();
  await trial.run(FRESH_STEPS);
  return { name: 'latency-8B', ns: ((performance.now() - start) * 1e6) / FRESH_STEPS / 2 };
}

async function main(names: string[]): Promise<void> {
  const runtime = await init();
  const bench = new Workbench(runtime);
  const report = (event: BenchEvent) => bench.peer === 1 && writeSync(1, `${JSON.stringify(event, infinityAsText)}\n`);
  report({ transport: bench.world.transportTo(bench.peer) });
  if (names.includes('latency-8B')) report({ fresh: await measureFresh(bench) });
  for (const benchCase of CASES) {
    const runs = names.includes(benchCase.name) && (bench.canBlock || !benchCase.blocks);
    if (runs) report({ result: await measure(bench, benchCase) });
  }
  report({ stats: runtime.stats() });
  await runtime.close();
}

main(process.argv.slice(2)).catch((error: unknown) => {
  console.error(error instanceof RankwireError ? `rankwire: ${error.message}` : error);
  process.exit(1);
});
