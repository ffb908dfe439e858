import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { RankwireError } from './errors';
import { readParamFile } from './param-file';
import { childName, MAX_NESTING, type Setting, type Source } from './setting';

export type Environment = Readonly<Record<string, string | undefined>>;
export type CommandLineParams = readonly (readonly [name: string, value: string])[];

/** Flat (`{ transport_shm_eager_limit: '4k' }`) or nested (`{ transport: { shm: { eagerLimit: '4k' } } }`). */
export interface ProgramParams {
  readonly [name: string]: string | number | bigint | boolean | null | undefined | readonly string[] | ProgramParams;
}

export const variableOf = (parameter: string): string => `RANKWIRE_MCA_${parameter}`;
const VARIABLE_PREFIX = new RegExp(`^${variableOf('')}`, 'i');
// Docker's --env-file, unlike a shell, passes quotes on.
const ENCLOSING_QUOTES = /^(["'])(.*)\1$/s;
const COMMAND_LINE_VARIABLE = 'RANKWIRE_COMMAND_LINE';

const isSection = (value: unknown): value is object => Object.prototype.toString.call(value) === '[object Object]';

export function programSettings(params: unknown, prefix = '', depth = 1): Setting[] {
  if (!isSection(params) || depth > MAX_NESTING) {
    const expected = `an object of names and values, nested at most ${MAX_NESTING} deep`;
    throw new RankwireError('INVALID_PARAM', `\`params\` must be ${expected}`);
  }
  return Object.entries(params).flatMap(([key, value]: [string, unknown]) => {
    const name = childName(prefix, key);
    if (isSection(value)) return programSettings(value, name, depth + 1);
    return value === undefined ? [] : { name, value, origin: { source: 'program' } };
  });
}

export function environmentSettings(env: Environment): Setting[] {
  return Object.keys(env)
    .filter((variable) => VARIABLE_PREFIX.test(variable) && env[variable] !== undefined)
    .sort()
    .map((variable) => ({
      name: variable.replace(VARIABLE_PREFIX, ''),
      value: env[variable]?.replace(ENCLOSING_QUOTES, '$2'),
      origin: { source: 'environment', variable },
    }));
}

function inheritedCommandLine(env: Environment): CommandLineParams {
  const encoded = env[COMMAND_LINE_VARIABLE];
  return encoded ? [...new URLSearchParams(encoded)] : [];
}

/** What a launcher adds to `env` so that its `--mca` options outrank the environment in the processes it starts. */
export function commandLineEnvironment(params: CommandLineParams, env: Environment): Environment {
  const pairs = [...inheritedCommandLine(env), ...params].map(([name, value]): [string, string] => [name, value]);
  return { [COMMAND_LINE_VARIABLE]: new URLSearchParams(pairs).toString() };
}

export function commandLineSettings(params: CommandLineParams, env: Environment): Setting[] {
  const origin = { source: 'command-line' } as const;
  return [...inheritedCommandLine(env), ...params].map(([name, value]) => ({ name, value, origin }));
}

function optionalFiles(stem: string, source: Source): Setting[] {
  return [`${stem}.json`, `${stem}.conf`].filter(existsSync).flatMap((file) => readParamFile(file, source));
}

const systemDirectory = (env: Environment) => resolve(env.RANKWIRE_SYSCONFDIR || '/etc/rankwire');

export const overrideSettings = (env: Environment): Setting[] =>
  optionalFiles(join(systemDirectory(env), 'mca-params-override'), 'override');

export const systemSettings = (env: Environment): Setting[] =>
  optionalFiles(join(systemDirectory(env), 'mca-params'), 'system-file');

export const userSettings = (env: Environment): Setting[] =>
  env.HOME ? optionalFiles(resolve(env.HOME, '.rankwire', 'mca-params'), 'user-file') : [];
