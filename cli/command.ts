import { Command, InvalidArgumentError, type ParseOptionsResult } from 'commander';
import type { CommandLineParams } from '../config';
import { parseDuration } from '../config/quantities';

export interface McaOptions {
  readonly mca?: CommandLineParams;
}

const MPIRUN_SPELLINGS = new Map([
  ['-np', '-n'],
  ['-mca', '--mca'],
]);

/** Adds what commander lacks for mpirun's syntax: an option with two values, and long options with one dash. */
export class RankwireCommand extends Command {
  override createCommand(name?: string): RankwireCommand {
    return new RankwireCommand(name);
  }

  /** Adds `--mca NAME VALUE`, which may be repeated. The action receives `McaOptions`. */
  mcaOption(): this {
    return this.option(
      '--mca <name value>',
      'set a parameter; may be repeated',
      (pair, pairs: CommandLineParams = []) => {
        const [, name, value] = /^([\w.][\w.-]*)=(.*)$/s.exec(pair) ?? [];
        if (name === undefined) throw new InvalidArgumentError('Give a name and a value: --mca transport shm,self');
        return [...pairs, [name, value] as const];
      },
    );
  }

  override parseOptions(args: string[]): ParseOptionsResult {
    // What follows a subcommand, or a program with arguments of its own, is not ours to respell.
    const ownsAll = this.commands.length === 0 && !this.registeredArguments.at(-1)?.variadic;
    const rest = [...args];
    const respelt: string[] = [];
    while (rest.length > 0 && rest[0] !== '--' && (ownsAll || rest[0].startsWith('-'))) {
      const word = rest.shift() as string;
      const flag = MPIRUN_SPELLINGS.get(word) ?? word;
      const takesValue = this.options.some(({ short, long, required }) => required && [short, long].includes(flag));
      const valueCount = flag === '--mca' && !rest[0]?.includes('=') ? 2 : 1;
      respelt.push(flag);
      if (takesValue && rest.length > 0) respelt.push(rest.splice(0, valueCount).join('='));
    }
    return super.parseOptions([...respelt, ...rest]);
  }
}

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number, 1 or more.');
  return Number(text);
}

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

export function duration(text: string): number {
  const ms = parseDuration(text);
  if (!(ms >= 0 && ms < Infinity)) throw new InvalidArgumentError('Give a duration, such as 500ms or 5s.');
  return Math.ceil(ms);
}

export function regularExpression(text: string): RegExp {
  try {
    return new RegExp(text);
  } catch (thrown) {
    throw new InvalidArgumentError(`${(thrown as Error).message}.`);
  }
}
