import { programSettings, type CommandLineParams, type Environment, type ProgramParams } from '../../config/sources';
import {
  checkBoolean,
  checkInteger,
  checkOptions,
  checkSignal,
  invalidArgument,
  MAX_TIMER_MS,
} from '../../framework/arguments';
import { RankwireError } from '../../framework/errors';
import { IS_NATIVE } from '../../framework/platform/support';

export type OutputStream = 'stdout' | 'stderr';

export interface Program {
  readonly size: number;
  /** The Node.js that is running, unless given. */
  readonly command?: string;
  readonly args?: readonly string[];
}

export interface LaunchOptions extends Program {
  /** Further programs in the same job. Their ranks follow this one's, in order. */
  readonly alongside?: readonly Program[];
  /** Parameters with the strength of `--mca`: as `init` takes them, or as pairs of a name and a value. */
  readonly params?: ProgramParams | CommandLineParams;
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
  /** Milliseconds after which the job is ended with status 124, and a table of what its ranks were waiting for. */
  readonly timeout?: number;
  /** `core` confines each rank, with all of its threads, to one core. `none` unless given. */
  readonly bindTo?: 'none' | 'core';
}

const MAX_RANKS = 4096;

const isText = (value: unknown) => typeof value === 'string' && !value.includes('\0');
const isObject = (value: unknown) => typeof value === 'object' && value !== null;

export const programsOf = (options: LaunchOptions): Program[] => [options, ...(options.alongside ?? [])];

function checkProgram({ size, command = 'node', args = [] }: Program): void {
  checkInteger('size', size, 1, MAX_RANKS);
  if (!command || !isText(command)) throw invalidArgument('command', 'the name or path of a program', command);
  if (!Array.isArray(args) || !args.every(isText)) throw invalidArgument('args', 'an array of strings', args);
}

export function checkLaunchOptions(options: LaunchOptions): void {
  const { alongside = [], env = {}, cwd = '.', bindTo = 'none', signal } = checkOptions(options);
  if (!Array.isArray(alongside) || !alongside.every(isObject)) {
    throw invalidArgument('alongside', 'an array of programs', alongside);
  }
  const programs = programsOf(options);
  programs.forEach(checkProgram);
  const totalSize = programs.reduce((sum, { size }) => sum + size, 0);
  if (totalSize > MAX_RANKS) throw invalidArgument('size', `at most ${MAX_RANKS} over all programs`, totalSize);
  for (const name of ['killTimeout', 'timeout'] as const) checkInteger(name, options[name] ?? 0, 0, MAX_TIMER_MS);
  if (bindTo !== 'none' && bindTo !== 'core') throw invalidArgument('bindTo', "'none' or 'core'", bindTo);
  if (bindTo === 'core' && !IS_NATIVE) throw new RankwireError('UNAVAILABLE', 'launch: binding needs Node.js on Linux');
  if (!isObject(env)) throw invalidArgument('env', 'an object of variables', env);
  if (!isText(cwd)) throw invalidArgument('cwd', 'the path of a directory', cwd);
  for (const name of ['keepGoing', 'label', 'capture', 'foreground'] as const)
    checkBoolean(name, options[name] ?? false);
  for (const name of ['onOutput', 'onSpawn'] as const) {
    const listener = options[name];
    if (listener !== undefined && typeof listener !== 'function') throw invalidArgument(name, 'a function', listener);
  }
  if (checkSignal(signal)?.aborted) throw new RankwireError('ABORTED', 'launch: the signal was already aborted');
}

/** The `--mca` options that `params` stands for. */
export function commandLineOf({ params = [] }: LaunchOptions): CommandLineParams {
  const isPair = (item: unknown) => Array.isArray(item) && item.length === 2;
  if (Array.isArray(params) ? !params.every(isPair) : !isObject(params)) {
    throw invalidArgument('params', 'an object of names and values', params);
  }
  const pairs = Array.isArray(params) ? params : programSettings(params).map(({ name, value }) => [name, value]);
  return pairs.map(([name, value]) => [name, String(value ?? 'auto')]);
}
