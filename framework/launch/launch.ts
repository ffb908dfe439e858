import { randomBytes } from 'node:crypto';
import { commandLineEnvironment, RankwireError, type Environment } from '../../config';
import { checkInteger, checkOptions, checkSignal, invalidArgument, MAX_TIMER_MS } from '../arguments';
import { Job } from './job';
import { MergedOutput } from './merged-output';
import { PmiServer } from './pmi-server';
import { PMI_FD, startRank, type OutputStream, type RankExit, type RankProcess } from './rank-process';

type ParamValue = string | number | boolean;

export interface LaunchOptions {
  readonly size: number;
  /** The Node.js that is running, unless given. */
  readonly command?: string;
  readonly args?: readonly string[];
  /** Parameters with the strength of `--mca`. */
  readonly params?: Readonly<Record<string, ParamValue>> | readonly (readonly [string, ParamValue])[];
  /** Added to this process's environment; `undefined` removes a variable. */
  readonly env?: Environment;
  readonly cwd?: string;
  /** Lets the other ranks go on when one fails. */
  readonly keepGoing?: boolean;
  /** Starts each forwarded line with `[rank]`. */
  readonly label?: boolean;
  /** Collects output in the result instead of forwarding it to this process's streams. */
  readonly capture?: boolean;
  /** Receives output, in whole lines, instead of this process's streams. */
  readonly onOutput?: (rank: number, stream: OutputStream, lines: string) => void;
  readonly onSpawn?: (rank: number, pid: number) => void;
  /** Gives rank 0 this process's standard input, and passes this process's signals on to the ranks. */
  readonly foreground?: boolean;
  /** Ends the job, as SIGTERM would. */
  readonly signal?: AbortSignal;
  /** Milliseconds between asking ranks to end and killing them: 2000 unless given. */
  readonly killTimeout?: number;
}

/** `stdout` and `stderr` are empty without `capture`. */
export interface RankResult extends RankExit, Readonly<Record<OutputStream, string>> {}

export interface LaunchResult {
  /** 0, the status of the rank that failed first, or 128 plus the number of the signal that ended the job. */
  readonly status: number;
  readonly failure: RankExit | null;
  readonly ranks: readonly RankResult[];
}

const MAX_RANKS = 4096;
/** PMI_GNI_* are a Cray job's network credentials, which its ranks need. */
const OUTER_LAUNCHER_VARIABLE = /^(PMI|PMIX)_(?!GNI_)/;

const isText = (value: unknown) => typeof value === 'string' && !value.includes('\0');

function checkLaunchOptions(options: LaunchOptions): void {
  const { size, command = 'node', args = [], params = [], killTimeout = 0, signal } = checkOptions(options);
  checkInteger('size', size, 1, MAX_RANKS);
  checkInteger('killTimeout', killTimeout, 0, MAX_TIMER_MS);
  if (!command || !isText(command)) throw invalidArgument('command', 'the name or path of a program', command);
  if (!Array.isArray(args) || !args.every(isText)) throw invalidArgument('args', 'an array of strings', args);
  if (typeof params !== 'object' || !params) throw invalidArgument('params', 'an object of names and values', params);
  if (checkSignal(signal)?.aborted) throw new RankwireError('ABORTED', 'launch: the signal was already aborted');
}

function jobEnvironment({ size, params = [], env }: LaunchOptions, jobId: string): Environment {
  const given = { ...process.env, ...env };
  const pairs = Array.isArray(params) ? params : Object.entries(params);
  return {
    ...Object.fromEntries(Object.entries(given).filter(([name]) => !OUTER_LAUNCHER_VARIABLE.test(name))),
    ...commandLineEnvironment(
      pairs.map(([name, value]) => [name, String(value)]),
      given,
    ),
    RANKWIRE_JOB: jobId,
    RANKWIRE_FD: String(PMI_FD),
    RANKWIRE_SIZE: String(size),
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
