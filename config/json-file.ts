import { printParseErrorCode, visit } from 'jsonc-parser';
import { RankwireError } from './errors';
import { childName, describeOrigin, MAX_NESTING, show, type Origin, type Setting } from './setting';

/** Reads JSON, flat or nested, with comments and trailing commas. */
export function parseJsonFile(text: string, file: Origin): Setting[] {
  const settings: Setting[] = [];
  const prefixes: string[] = [];
  let name = '';
  let origin = file;
  let list: unknown[] | null = null;

  const refuse = (problem: string, line: number): never => {
    throw new RankwireError('INVALID_PARAM', `${describeOrigin({ ...file, line: line + 1 })}: ${problem}`);
  };
  const add = (value: unknown, line: number) => {
    if (prefixes.length === 0) refuse('expected an object of parameters', line);
    if (list) list.push(value);
    else settings.push({ name, value, origin });
  };

  visit(
    text,
    {
      onObjectBegin(_offset, _length, line) {
        if (list) refuse(`the list ${name} may hold only strings`, line);
        if (prefixes.push(name) > MAX_NESTING) refuse(`objects are nested more than ${MAX_NESTING} deep`, line);
      },
      onObjectProperty(key, _offset, _length, line) {
        name = childName(prefixes[prefixes.length - 1], key);
        origin = { ...file, line: line + 1 };
      },
      onObjectEnd: () => void prefixes.pop(),
      onArrayBegin(_offset, _length, line) {
        if (list) refuse(`the list ${name} may hold only strings`, line);
        const items: unknown[] = [];
        add(items, line);
        list = items;
      },
      onArrayEnd: () => void (list = null),
      onLiteralValue: (value: unknown, _offset, _length, line) => add(value, line),
      onError(error, offset, length, line) {
        const where = length > 0 ? show(text.slice(offset, offset + length)) : 'the end';
        refuse(`not valid JSON (${printParseErrorCode(error)} at ${where})`, line);
      },
    },
    { allowTrailingComma: true, allowEmptyContent: true },
  );
  return settings;
}
