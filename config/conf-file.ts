import { RankwireError } from './errors';
import { describeOrigin, type Origin, type Setting } from './setting';

const ASSIGNMENT = /^(?:export\s+)?(?:RANKWIRE_MCA_)?([\w.-]+)\s*=(.*)$/is;
const COMMAND_LINE_OPTION = /^--?mca\s+([\w.-]+)\s(.*)$/is;
const QUOTED = /^(?:"([^"]*)"|'([^']*)'|[“‘]([^”’]*)[”’])\s*(?:#.*)?$/s;

function refuse(origin: Origin, problem: string, line: string): never {
  const excerpt = JSON.stringify(line.slice(0, 80));
  throw new RankwireError('INVALID_PARAM', `${describeOrigin(origin)}: ${problem} in ${excerpt}`);
}

/** Reads Open MPI's `name = value` form. A `#` starts a comment at the start of a line or after a blank. */
export function parseConfFile(text: string, file: Origin): Setting[] {
  return text.split(/\r\n|\r|\n/).flatMap((rawLine, index) => {
    const line = rawLine.trim();
    if (line === '' || line.startsWith('#')) return [];
    const origin = { ...file, line: index + 1 };
    const [, name, rest] =
      ASSIGNMENT.exec(line) ?? COMMAND_LINE_OPTION.exec(line) ?? refuse(origin, 'expected "name = value"', line);
    if (!/^\s*["'“‘]/.test(rest)) return { name, value: rest.split(/\s#/, 1)[0].trim(), origin };
    const quoted = QUOTED.exec(rest.trim()) ?? refuse(origin, 'expected the value to end at a closing quote', line);
    return { name, value: quoted[1] ?? quoted[2] ?? quoted[3], origin };
  });
}
