import fc from 'fast-check';
import { formatPmiLine, parsePmiLine } from '../../../components/bootstrap/pmi/line';

const SEEDED = { seed: 1414, numRuns: 500 };

test('PMI fields survive a line, in any order and with = in a value', () => {
  const fields = fc.dictionary(fc.stringMatching(/^[a-z][a-z_]{0,9}$/), fc.stringMatching(/^[!-~]{0,20}$/));
  fc.assert(
    fc.property(fields, (sent) => expect(parsePmiLine(formatPmiLine(sent))).toEqual(new Map(Object.entries(sent)))),
    SEEDED,
  );
});

test('any text gives only fields that it holds', () => {
  const text = fc.string({ unit: fc.constantFrom(...'= \t\r\0aé', 'cmd=', '__proto__') });
  fc.assert(
    fc.property(text, (line) =>
      [...parsePmiLine(line)].every(([name, value]) => name && line.includes(`${name}=${value}`)),
    ),
    SEEDED,
  );
});
