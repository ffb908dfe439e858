import { RankwireError } from './errors';
import { describeOrigin, type Origin, type Setting } from './setting';

const ASSIGNMENT = /^(?:export\s+)?(?:RANKWIRE_MCA_)?([\w.-]+)\s*=(.*)$/is;
const COMMAND_LINE_OPTION = /^--?mca\s+([\w.-]+)\s(.*)$/is;
const QUOTED = /^(?:"([^"]*)"|'([^']*)'|[“‘]([^”’]*)[”’])\s*(?:(?:#|\/\/).*)?$/s;
const COMMENT_LINE = /^(#|;|\/\/)/;
const TRAILING_COMMENT = /\s(?:#|\/\/)/;

function refuse(origin: Origin, problem: string, line: string): never {
  const excerpt = JSON.stringify(line.slice(0, 80));
  throw new RankwireError('INVALID_PARAM', `${describeOrigin(origin)}: ${problem} in ${excerpt}`);
}

function parseLine(line: string, origin: Origin): Setting {
  const [, name, rest] =
    ASSIGNMENT.exec(line) ?? COMMAND_LINE_OPTION.exec(line) ?? refuse(origin, 'expected "name = value"', line);
  if (/^["'“‘]/.test(rest.trim())) {
    const quoted = QUOTED.exec(rest.trim()) ?? refuse(origin, 'expected the value to end at a closing quote', line);
    return { name, value: quoted[1] ?? quoted[2] ?? quoted[3], origin };
  }
  const [value] = rest.split(TRAILING_COMMENT, 1);
  if (/\s--?mca\s/.test(value)) refuse(origin, 'expected one setting a line', line);
  return { name, value: value.trim(), origin };
}

/** Reads Open MPI's `name = value` form. Unlike there, quotes and a trailing comment are not part of the value. */
export function parseConfFile(text: string, file: Origin): Setting[] {
  const settings: Setting[] = [];
  let openComment: Origin | null = null;
  for (const [index, rawLine] of text.split(/\r\n|\r|\n/).entries()) {
    const origin = { ...file, line: index + 1 };
    let line = rawLine.trim();
    if (line.startsWith('/*')) openComment ??= origin;
    if (openComment) {
      const end = line.indexOf('*/');
      if (end < 0) continue;
      openComment = null;
      line = line.slice(end + 2).trim();
    }
    if (line !== '' && !COMMENT_LINE.test(line)) settings.push(parseLine(line, origin));
  }
  if (openComment) refuse(openComment, 'the comment is never closed', '/*');
  return settings;
}
