const { execFileSync, spawnSync } = require('node:child_process');
const { createHash } = require('node:crypto');
const { existsSync, mkdirSync, readdirSync, readFileSync, renameSync } = require('node:fs');
const { join } = require('node:path');

const NO_COMPILER = spawnSync('cc', ['--version']).status !== 0 && 'a C compiler (gcc)';

/** Builds the C files of test/doubles/<name> into a shared library, unless that is done already, and gives its path. */
function buildDouble(name, extraFlags = []) {
  const [folder, output] = [join(__dirname, '../doubles', name), join(__dirname, '../../dist/doubles')];
  const files = readdirSync(folder).map((file) => join(folder, file));
  const digest = createHash('sha1').update([...files.map((file) => readFileSync(file)), ...extraFlags].join());
  const library = join(output, `lib${name}-${digest.digest('hex').slice(0, 12)}.so`);
  if (existsSync(library)) return library;
  mkdirSync(output, { recursive: true });
  const partial = `${library}.${process.pid}`;
  const flags = ['-shared', '-fPIC', '-O1', '-Wall', '-Werror', '-Wl,-Bsymbolic', '-pthread', ...extraFlags];
  execFileSync('cc', [...flags, ...files.filter((file) => file.endsWith('.c')), '-o', partial]);
  renameSync(partial, library);
  return library;
}

/**
 * What the compiler says when `abi` is asserted against a header; nothing if they agree. Keys in capitals hold constants
 * with that prefix, and the others the `sizeof` and member offsets of a type, which `typeOf` spells.
 */
function complaintsAboutAbi(header, abi, typeOf = (name) => name) {
  const expression = (group, key) => {
    if (group === group.toUpperCase()) return `${group}_${key}`;
    return key === 'sizeof' ? `sizeof(${typeOf(group)})` : `offsetof(${typeOf(group)}, ${key})`;
  };
  const assertions = Object.entries(abi).flatMap(([group, values]) =>
    Object.entries(values).map(([key, value]) => `_Static_assert(${expression(group, key)} == ${value}, "${key}");`),
  );
  const input = ['#include <stddef.h>', `#include ${header}`, ...assertions].join('\n');
  return spawnSync('cc', ['-fsyntax-only', '-x', 'c', '-'], { input, encoding: 'utf8' }).stderr;
}

module.exports = { NO_COMPILER, buildDouble, complaintsAboutAbi };
