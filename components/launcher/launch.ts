import { randomBytes } from 'node:crypto';
import { commandLineEnvironment, type Environment } from '../../config/sources';
import { messageOf } from '../../framework/errors';
import { allowedCores } from './binding';
import { argumentsOfRank, withOwnInspectorPort } from './node-options';
import { checkLaunchOptions, commandLineOf, programsOf, type LaunchOptions, type OutputStream } from './options';
import { collectOutput, forwardOutput, type Output } from './output';
import { startRank, type RankExit, type RankPlan } from './rank-process';
import { Supervisor } from './supervisor';

/** `stdout` and `stderr` are empty without `capture`. */
export interface RankResult extends RankExit, Readonly<Record<OutputStream, string>> {}

export interface LaunchResult {
  /** 0, the status of the rank that failed first, 124 after `timeout`, or 128 plus the signal that ended the job. */
  readonly status: number;
  readonly failure: RankExit | null;
  readonly ranks: readonly RankResult[];
  /** With `capture` or `onOutput`, what the launcher would have printed, such as the table of a job that timed out. */
  readonly report?: string;
}

/** PMI_GNI_* are a Cray job's network credentials, which its ranks need. */
const OUTER_LAUNCHER_VARIABLE = /^(PMI|PMIX)_(?!GNI_)/;

/**
 * Runs a program on this host as a job of several ranks, and settles when all have ended. `joinTimeline` finishes a
 * traced job's timeline, and gives its summary.
 */
export async function launch(options: LaunchOptions, joinTimeline?: (folder: string) => string): Promise<LaunchResult> {
  checkLaunchOptions(options);
  const { capture, onOutput, onSpawn } = options;
  const jobId = randomBytes(12).toString('hex');
  const plans = planRanks(options, jobId);
  const captured = plans.map(() => ({ stdout: '', stderr: '' }));
  let report = '';
  const collect = (rank: number, stream: OutputStream, lines: string) => {
    onOutput?.(rank, stream, lines);
    if (capture) captured[rank][stream] += lines;
  };
  const output =
    capture || onOutput
      ? collectOutput(collect, (text) => (report += `${text}\n`))
      : forwardOutput(options, plans.length, () => supervisor.interrupt('SIGTERM'));
  const supervisor = new Supervisor(options, plans.length, output);
  const watched: Promise<RankExit>[] = [];
  let outcome: Pick<LaunchResult, 'status' | 'failure'>;

  try {
    const contact = await supervisor.server.listen(jobId);
    for (const plan of plans) {
      if (supervisor.job.isEnding) break;
      const started = await startRank({ ...plan, env: { ...plan.env, ...contact } }, output);
      watched.push(supervisor.watch(plan.rank, started));
      onSpawn?.(plan.rank, started.pid);
    }
  } catch (error) {
    supervisor.interrupt('SIGKILL');
    throw error;
  } finally {
    await Promise.all(watched);
    outcome = supervisor.close();
    if (joinTimeline) for (const folder of supervisor.traceFolders) printSummary(output, () => joinTimeline(folder));
    await output.close();
  }
  const ranks = (await Promise.all(watched)).map((exit) => ({ ...exit, ...captured[exit.rank] }));
  return { ...outcome, ranks, ...(report && { report }) };
}

/** A timeline that cannot be written must not hide the job's own status. */
function printSummary(output: Output, join: () => string): void {
  try {
    output.print(`rankwire: ${join()}`);
  } catch (thrown) {
    output.print(`rankwire: ${messageOf(thrown)}`);
  }
}

function planRanks(options: LaunchOptions, jobId: string): RankPlan[] {
  const { cwd, foreground, bindTo } = options;
  const programs = programsOf(options).flatMap((program) => Array<typeof program>(program.size).fill(program));
  const given = { ...process.env, ...options.env };
  const shared: Environment = {
    ...Object.fromEntries(Object.entries(given).filter(([name]) => !OUTER_LAUNCHER_VARIABLE.test(name))),
    ...commandLineEnvironment(commandLineOf(options), given),
    RANKWIRE_JOB: jobId,
    RANKWIRE_SIZE: String(programs.length),
    RANKWIRE_LOCAL_SIZE: String(programs.length),
  };
  const cores = bindTo === 'core' ? allowedCores() : null;
  return programs.map(({ command = process.execPath, args = [] }, rank) => ({
    rank,
    command,
    args: argumentsOfRank(command, args, rank),
    env: {
      ...shared,
      NODE_OPTIONS: given.NODE_OPTIONS && withOwnInspectorPort(given.NODE_OPTIONS, rank),
      RANKWIRE_RANK: String(rank),
      RANKWIRE_LOCAL_RANK: String(rank),
    },
    cwd,
    stdin: foreground && rank === 0 ? 'inherit' : 'ignore',
    cpus: cores?.[rank % cores.length],
  }));
}
