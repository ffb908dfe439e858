import fc from 'fast-check';

export const SEEDED = { seed: 1, numRuns: 500 };

const EDGES = [-1, 0, 0.5, 2 ** 8, 2 ** 16, 2 ** 24, 2 ** 31, 2 ** 32, 2 ** 53, '', '1', null, [], {}];

/** A JSON value with one part, at any depth, replaced, left out or slightly changed. */
export function damaged<T>(value: T): fc.Arbitrary<T> {
  const replacements: fc.Arbitrary<unknown>[] = [fc.constantFrom(...EDGES), fc.jsonValue({ maxDepth: 1 })];
  if (typeof value === 'string') {
    const edits = fc.tuple(fc.nat(value.length), fc.nat(2), fc.stringMatching(/^[\w.:=]?$/));
    replacements.push(edits.map(([at, cut, text]) => value.slice(0, at) + text + value.slice(at + cut)));
  }
  const parts = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  const inner = parts.map(([key, part]) =>
    fc
      .option(damaged(part), { nil: undefined })
      .map((other) => Object.assign(Array.isArray(value) ? [...value] : { ...value }, { [key]: other })),
  );
  return fc.oneof(fc.oneof(...replacements), ...inner).map((result) => JSON.parse(JSON.stringify(result)));
}

/** Runs `use`. Undefined if it refuses its input as malformed; any other error is passed on. */
export function unlessMalformed<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch (error) {
    if (error.code !== 'INVALID_ARGUMENT' || !error.message.includes('malformed')) throw error;
  }
}
