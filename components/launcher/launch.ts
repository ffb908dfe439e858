import { randomBytes } from 'node:crypto';
import { commandLineEnvironment, type Environment } from '../../config';
import { Job } from './job';
import { MergedOutput } from './merged-output';
import { checkLaunchOptions, commandLineOf, type LaunchOptions } from './options';
import { PmiServer } from './pmi-server';
import { PMI_FD, startRank, type OutputStream, type RankExit, type RankProcess } from './rank-process';

/** `stdout` and `stderr` are empty without `capture`. */
export interface RankResult extends RankExit, Readonly<Record<OutputStream, string>> {}

export interface LaunchResult {
  /** 0, the status of the rank that failed first, or 128 plus the number of the signal that ended the job. */
  readonly status: number;
  readonly failure: RankExit | null;
  readonly ranks: readonly RankResult[];
}

/** PMI_GNI_* are a Cray job's network credentials, which its ranks need. */
const OUTER_LAUNCHER_VARIABLE = /^(PMI|PMIX)_(?!GNI_)/;

function jobEnvironment(options: LaunchOptions, jobId: string): Environment {
  const given = { ...process.env, ...options.env };
  return {
    ...Object.fromEntries(Object.entries(given).filter(([name]) => !OUTER_LAUNCHER_VARIABLE.test(name))),
    ...commandLineEnvironment(commandLineOf(options), given),
    RANKWIRE_JOB: jobId,
    RANKWIRE_FD: String(PMI_FD),
    RANKWIRE_SIZE: String(options.size),
  };
}

/** Runs `size` copies of a program on this host as one job, and settles when all have ended. */
export async function launch(options: LaunchOptions): Promise<LaunchResult> {
  checkLaunchOptions(options);
  const { size, command = process.execPath, args = [], cwd, capture, onOutput, killTimeout = 2000 } = options;
  const jobId = randomBytes(12).toString('hex');
  const env = jobEnvironment(options, jobId);
  const server = new PmiServer(jobId, size);
  const job = new Job(options.keepGoing ?? false, killTimeout);
  if (options.signal) job.interruptOn(options.signal);
  if (options.foreground) job.forwardSignals();

  const forwardTo = (stream: OutputStream) => {
    job.listen(process[stream], 'error', () => job.interrupt('SIGTERM'));
    return new MergedOutput(process[stream], options.label ?? false);
  };
  const forwarded = capture || onOutput ? null : { stdout: forwardTo('stdout'), stderr: forwardTo('stderr') };
  const captured = Array.from({ length: size }, () => ({ stdout: '', stderr: '' }));
  const processes: RankProcess[] = [];

  try {
    for (let rank = 0; rank < size && !job.isEnding; rank++) {
      const stdin = options.foreground && rank === 0 ? 'inherit' : 'ignore';
      const spawnOptions = { env: { ...env, RANKWIRE_RANK: String(rank) }, cwd, stdin } as const;
      const started = await startRank(rank, command, args, spawnOptions, (stream, lines) => {
        forwarded?.[stream].write(rank, lines);
        onOutput?.(rank, stream, lines.toString());
        if (capture) captured[rank][stream] += lines.toString();
      });
      processes.push(started);
      job.watch(started.pid, started.exited);
      server.serve(rank, started.pmi);
      options.onSpawn?.(rank, started.pid);
    }
  } catch (error) {
    job.interrupt('SIGKILL');
    throw error;
  } finally {
    await Promise.all(processes.map(({ drained }) => drained));
    job.close();
  }

  const exits = await Promise.all(processes.map(({ exited }) => exited));
  return {
    status: job.status,
    failure: job.failure,
    ranks: exits.map((exit) => ({ ...exit, ...captured[exit.rank] })),
  };
}
