import type assert from 'node:assert/strict';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { launch, type LaunchOptions, type RankResult } from '../../components/launcher';
import type * as Rankwire from '../../index';

export interface JobOptions<Input> extends Pick<LaunchOptions, 'params' | 'env' | 'cwd' | 'onSpawn' | 'onOutput'> {
  /** 2 unless given. */
  size?: number;
  /** The argument of `init()`. With `false` the body gets no runtime, and calls `rankwire.init` itself. */
  init?: Parameters<typeof Rankwire.init>[0] | false;
  /** `false` leaves the runtime open when the body returns. */
  close?: boolean;
  /** Anything that `structuredClone` takes. So is the body's result. */
  input?: Input;
  /** Survivors go on when a rank fails, and the failure is returned instead of thrown. */
  keepGoing?: boolean;
  /** A failure ends the job as usual, but is returned instead of thrown. */
  mayFail?: boolean;
  nodeArgs?: string[];
  /** A command that each rank's `node` is given to, such as `['prlimit', '--nofile=64']`. */
  wrapper?: string[];
  /** Milliseconds until the job is killed and `runJob` throws. */
  timeout?: number;
}

export interface JobContext<Input> {
  runtime: Rankwire.Runtime;
  world: Rankwire.Communicator;
  rank: number;
  rankwire: typeof Rankwire;
  assert: typeof assert;
  /** Resolves from the root of the repository. */
  require: NodeJS.Require;
  input: Input;
}

export interface JobResult<Result> {
  status: number;
  /** By rank; undefined for one that did not return. */
  results: Result[];
  ranks: (RankResult & { result: Result })[];
}

const summarize = (ranks: readonly RankResult[]) =>
  ranks.map(({ rank, signal, code, stdout, stderr }) => `--- rank ${rank}: ${signal ?? code}\n${stdout}${stderr}`);

/**
 * Runs `body` on every rank of a real job, on the build in dist/. Only the function's source travels, so it can use
 * nothing from the test's scope: pass values as `input`.
 */
export async function runJob<Result, Input = undefined>(
  options: JobOptions<Input>,
  body: (context: JobContext<Input>) => Result | Promise<Result>,
): Promise<JobResult<Result>> {
  const { size = 2, init, close = true, input, nodeArgs = [], wrapper = [], timeout = 60_000, ...rest } = options;
  const folder = mkdtempSync(join(tmpdir(), 'rankwire-job-'));
  const signal = AbortSignal.timeout(timeout);
  try {
    writeFileSync(join(folder, 'job'), serialize({ source: body.toString(), input, init, close }));
    const [command, ...args] = [...wrapper, process.execPath, ...nodeArgs, join(__dirname, 'job-rank.js'), folder];
    const job = await launch({ ...rest, size, command, args, signal, capture: true });
    if (signal.aborted || (job.status !== 0 && !options.keepGoing && !options.mayFail)) {
      const problem = signal.aborted ? `was still running after ${timeout} ms` : `ended with status ${job.status}`;
      throw new Error([`The job ${problem}.`, ...summarize(job.ranks)].join('\n'));
    }
    const ranks = job.ranks.map((exit) => {
      const file = join(folder, String(exit.rank));
      return { ...exit, result: existsSync(file) ? deserialize(readFileSync(file)) : undefined };
    });
    return { status: job.status, results: ranks.map(({ result }) => result), ranks };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
