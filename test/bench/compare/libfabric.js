// Finds a libfabric, and asks it for its version.
const { execFileSync } = require('node:child_process');
const { existsSync } = require('node:fs');
const { join, resolve } = require('node:path');

const FILE = 'libfabric.so.1';

/** `place` is "system", or a folder that holds the library, perhaps under lib/. */
function findLibfabric(place) {
  if (place === 'system') return FILE;
  const library = [resolve(place, FILE), resolve(place, 'lib', FILE)].find(existsSync);
  if (!library) throw new Error(`There is no ${FILE} in ${place} or ${join(place, 'lib')}.`);
  return library;
}

/** Such as "1.17". Another process asks, because one process cannot hold two versions. */
function versionOf(library) {
  const script = `require('koffi').load(${JSON.stringify(library)}).func('uint32_t fi_version()')()`;
  const version = Number(execFileSync(process.execPath, ['-p', `String(${script})`], { cwd: __dirname }));
  return `${version >> 16}.${version & 0xffff}`;
}

/** The libfabric that a C program loads, if any. */
const libfabricOf = (program) => /libfabric\S* => (\/\S+)/.exec(execFileSync('ldd', [program]))?.[1];

module.exports = { findLibfabric, libfabricOf, versionOf };
