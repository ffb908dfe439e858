import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { launch, takesNodeOptions, type LaunchOptions, type Program } from '../components/launcher';
import { joinTimeline } from '../components/trace';
import { RankwireError } from '../config/errors';
import type { McaOptions } from './command';

interface InspectOptions {
  readonly inspect?: boolean;
  readonly inspectBrk?: boolean;
  readonly inspectRank?: number;
}

type PassedOn = Pick<LaunchOptions, 'label' | 'keepGoing' | 'killTimeout' | 'timeout' | 'bindTo'>;

interface RunOptions extends McaOptions, InspectOptions, PassedOn {
  readonly np: number;
  readonly mpmd?: boolean;
}

const SCRIPT = /\.[cm]?[jt]s$/;

const refusal = (problem: string) => new RankwireError('INVALID_ARGUMENT', `run: ${problem}`);

export async function run(program: string, args: string[], options: RunOptions): Promise<void> {
  const { np, mca, mpmd, inspect, inspectBrk, inspectRank, ...passedOn } = options;
  const given = mpmd ? splitAtColons(['-n', String(np), program, ...args]) : [programOf(np, program, args)];
  const isInspected = inspect || inspectBrk || inspectRank !== undefined;
  const [first, ...alongside] = isInspected ? withDebuggers(given, options) : given;
  // NODE_OPTIONS is meant for the ranks, and the first of them wants this port.
  if (process.env.NODE_OPTIONS?.includes('--inspect')) (await import('node:inspector')).close();

  const { status, failure, ranks } = await launch(
    { ...passedOn, ...first, alongside, params: mca, foreground: true },
    joinTimeline,
  );
  if (failure) {
    const how = failure.signal ? `was killed by ${failure.signal}` : `exited with status ${failure.code}`;
    const effect = options.keepGoing || ranks.length === 1 ? '' : ', which ended the job';
    console.error(`rankwire: rank ${failure.rank} ${how}${effect}`);
  }
  process.exitCode = status;
}

function programOf(size: number, program: string, args: readonly string[]): Required<Program> {
  if (!SCRIPT.test(program)) return { size, command: program, args };
  if (!existsSync(program)) throw refusal(`${program} does not exist`);
  return { size, command: process.execPath, args: [resolve(program), ...args] };
}

function splitAtColons(words: readonly string[]): Required<Program>[] {
  const colon = words.indexOf(':');
  const own = colon < 0 ? words : words.slice(0, colon);
  const [flag, size, program, ...args] = own;
  if (!['-n', '-np', '--np'].includes(flag) || !/^[1-9]\d*$/.test(size) || !program) {
    throw refusal(`expected "-n RANKS PROGRAM" after a colon, not "${own.join(' ')}"`);
  }
  return [programOf(Number(size), program, args), ...(colon < 0 ? [] : splitAtColons(words.slice(colon + 1)))];
}

/** The launcher adds each rank to its port. */
function withDebuggers(programs: readonly Required<Program>[], { inspectBrk, inspectRank }: InspectOptions): Program[] {
  const inspected = ({ size, command, args }: Required<Program>) => {
    if (!takesNodeOptions(command)) throw refusal(`--inspect needs a script, node or tsx to run, not ${command}`);
    return { size, command, args: [inspectBrk ? '--inspect-brk' : '--inspect', ...args] };
  };
  if (inspectRank === undefined) return programs.map(inspected);
  let before = inspectRank;
  for (const [index, program] of programs.entries()) {
    if (before < program.size) {
      const [lower, higher] = [before, program.size - before - 1].map((size) => ({ ...program, size }));
      return programs.toSpliced(index, 1, lower, inspected({ ...program, size: 1 }), higher).filter(({ size }) => size);
    }
    before -= program.size;
  }
  throw refusal(`--inspect-rank ${inspectRank} is not a rank of this job`);
}
