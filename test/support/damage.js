const fc = require('fast-check');

const MISSING = Symbol('missing');

function pathsIn(value, path = []) {
  const children = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  return [path, ...children.flatMap(([key, child]) => pathsIn(child, [...path, key]))];
}

function replaceAt(value, [key, ...rest], replacement) {
  if (key === undefined) return replacement === MISSING ? null : replacement;
  const copy = Array.isArray(value) ? [...value] : { ...value };
  if (rest.length === 0 && replacement === MISSING) delete copy[key];
  else copy[key] = replaceAt(value[key], rest, replacement);
  return JSON.parse(JSON.stringify(copy));
}

const replacement = fc.oneof(
  fc.constantFrom(MISSING, null, true, -1, 0.5, 2 ** 53, '', 'x'.repeat(300), [], [null], {}, { toString: 1 }),
  fc.jsonValue({ maxDepth: 1 }),
);

/** Functions that give a copy of a JSON value with one part of it, at any depth, missing or replaced. */
const damages = fc.tuple(fc.noBias(fc.nat()), replacement).map(([choice, other]) => {
  const damage = (value) => {
    const paths = pathsIn(value);
    return replaceAt(value, paths[choice % paths.length], other);
  };
  return Object.assign(damage, { [fc.toStringMethod]: () => `part ${choice} becomes ${fc.stringify(other)}` });
});

module.exports = { damages };
