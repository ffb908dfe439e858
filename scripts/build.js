// Compiles the tree into dist/, then joins the library's many small modules into dist/library.js, since loading them one by
// one would take most of a rank's start-up. dist/index.js and dist/component.js only name what they export from there.
const { spawnSync } = require('node:child_process');
const { readdirSync, readFileSync, writeFileSync } = require('node:fs');
const path = require('node:path');
const { build } = require('rolldown');
const loadWabt = require('wabt');

const root = path.join(__dirname, '..');

/** Loaded as installed, these take a third of a rank's start-up. Only the parts in use are joined. */
const JOINED_PACKAGES = ['tsyringe', 'reflect-metadata', 'tslib', 'convict', 'lodash.clonedeep', 'fastest-levenshtein'];

function licenceOf(name) {
  const folder = path.join(root, 'node_modules', name);
  const file = readdirSync(folder).find((each) => each.startsWith('LICENSE'));
  return `/* This file includes ${name}.\n${readFileSync(path.join(folder, file), 'utf8')}*/`;
}

/** convict loads a parser for the command line, which rankwire never lets it read. */
const leaveOutArgumentParser = {
  name: 'leave-out-argument-parser',
  resolveId: (specifier) => (specifier === 'yargs-parser' ? specifier : null),
  load: (id) => (id === 'yargs-parser' ? 'module.exports = () => ({});' : null),
};

/** What the source loads with require() is wanted late or never, so it stays in the files that tsc wrote. */
const keepLazyModules = {
  name: 'keep-lazy-modules',
  resolveId(specifier, importer, { kind }) {
    if (!importer || JOINED_PACKAGES.includes(specifier.split('/')[0])) return null;
    if (specifier.startsWith('.') && kind === 'import-statement') return null;
    if (!specifier.startsWith('.')) return { id: specifier, external: true };
    return { id: `./${path.relative(root, path.resolve(importer, '..', specifier))}`, external: true };
  },
};

/**
 * V8 compiles a small function once alone and again into each caller, on the cores that the ranks need. It has no
 * directive against that, but never inlines more than 460 bytes of bytecode, so a function that says 'no inline' gets
 * that much that never runs.
 */
const preventInlining = {
  name: 'prevent-inlining',
  renderChunk: (code) =>
    code
      .replace('"use strict";', '$&\nconst NEVER = process.pid < 0;')
      .replaceAll('"no inline";', `if (NEVER) throw NEVER${' + 1e6'.repeat(40)};`),
};

/** One character beyond Latin-1 makes V8 keep the whole source at two bytes each. */
const keepAscii = {
  name: 'keep-ascii',
  generateBundle(_options, chunks) {
    const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
    for (const chunk of Object.values(chunks)) chunk.code = chunk.code.replace(/[^\0-\x7f]/g, escape);
  },
};

const { status } = spawnSync(process.execPath, [require.resolve('typescript/bin/tsc')], {
  cwd: root,
  stdio: 'inherit',
});
if (status !== 0) process.exit(status ?? 1);

/** X.wat.ts exports WebAssembly text. X.wasm.js gets its bytes, as a module so that any bundler can follow. */
void loadWabt().then(({ parseWat }) => {
  const folder = path.join(root, 'dist/components');
  for (const name of readdirSync(folder, { recursive: true }).filter((each) => each.endsWith('.wat.js'))) {
    const file = path.join(folder, name);
    const module = parseWat(name, require(file).default, { threads: true });
    module.validate();
    const base64 = Buffer.from(module.toBinary({}).buffer).toString('base64');
    writeFileSync(file.replace(/wat\.js$/, 'wasm.js'), `module.exports = Buffer.from('${base64}', 'base64');\n`);
  }
});

void build({
  cwd: root,
  input: ['index.ts', 'component.ts'],
  platform: 'node',
  resolve: { mainFields: ['es2015', 'module', 'main'] },
  plugins: [leaveOutArgumentParser, keepLazyModules, preventInlining, keepAscii],
  makeAbsoluteExternalsRelative: false,
  output: {
    dir: 'dist',
    chunkFileNames: '[name].js',
    // One chunk for all, since a call from one chunk into another is slower.
    codeSplitting: { groups: [{ name: 'library' }] },
    format: 'cjs',
    strict: true,
    esModule: true,
    comments: false,
    postFooter: ({ isEntry }) => (isEntry ? '' : JOINED_PACKAGES.map(licenceOf).join('\n')),
  },
});
