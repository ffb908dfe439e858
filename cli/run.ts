import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { launch } from '../components/launcher';
import { RankwireError } from '../config';
import type { McaOptions } from './command';

interface RunOptions extends McaOptions {
  readonly np: number;
  readonly label?: boolean;
  readonly keepGoing?: boolean;
  readonly killTimeout?: number;
}

const SCRIPT = /\.[cm]?[jt]s$/;

export async function run(program: string, args: string[], { np, mca, ...options }: RunOptions): Promise<void> {
  const isScript = SCRIPT.test(program);
  if (isScript && !existsSync(program)) throw new RankwireError('INVALID_ARGUMENT', `run: ${program} does not exist`);
  const command = isScript ? { args: [resolve(program), ...args] } : { command: program, args };

  const { status, failure } = await launch({ ...options, ...command, size: np, params: mca, foreground: true });
  if (failure) {
    const how = failure.signal ? `was killed by ${failure.signal}` : `exited with status ${failure.code}`;
    console.error(
      `rankwire: rank ${failure.rank} ${how}${options.keepGoing || np === 1 ? '' : ', which ended the job'}`,
    );
  }
  process.exitCode = status;
}
