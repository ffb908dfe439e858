import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';

const PRELOAD = join(__dirname, 'preload.js');
const INSPECT = /(?<=^|\s)(--inspect(?:-brk|-wait|-port)?)(?:=(\S+))?(?=\s|$)/g;
const PERMISSION = /^--(experimental-)?permission$/;
const DEFAULT_INSPECTOR_PORT = 9229;
/** The usual options of Node and tsx whose value is a separate word, which is therefore not the script. */
const TAKES_VALUE = /^(-r|--require|--import|--(experimental-)?loader|-C|--conditions|--env-file|--tsconfig)$/;

/** A program of the user's may well be called node.py. */
const nameOf = (command: string) => basename(command, '.exe');
const isNode = (command: string) => command === process.execPath || nameOf(command) === 'node';

export const takesNodeOptions = (command: string): boolean => isNode(command) || nameOf(command) === 'tsx';

/** Adds the rank to the port of each `--inspect` in `options`. Port 0, which means any, stays. */
export function withOwnInspectorPort(options: string, rank: number): string {
  return options.replace(INSPECT, (_option, flag: string, place = '') => {
    const [, host, given] = /^(.*?)(?:(?:^|:)(\d+))?$/.exec(place)!;
    const port = Number(given ?? DEFAULT_INSPECTOR_PORT);
    return `${flag}=${host && `${host}:`}${port && port + rank}`;
  });
}

/** The arguments that one rank gets. Only Node's own options are touched, never the program's. */
export function argumentsOfRank(command: string, args: readonly string[], rank: number): readonly string[] {
  if (!takesNodeOptions(command)) return args;
  const script = args.findIndex((arg, index) => !/^--?\w/.test(arg) && !TAKES_VALUE.test(args[index - 1]));
  const isInspect = (arg: string, index: number) => arg.startsWith('--inspect') && (script < 0 || index < script);
  const own = args.map((arg, index) => (isInspect(arg, index) ? withOwnInspectorPort(arg, rank) : arg));
  // A bundler leaves the file behind, and the permission model may hide it. Loading rankwire then does the same for the rank.
  const canPreload = isNode(command) && existsSync(PRELOAD) && !args.some((arg) => PERMISSION.test(arg));
  return canPreload ? [`--require=${PRELOAD}`, ...own] : own;
}
