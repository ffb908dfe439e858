// The lint rules that keep the layout true.
const { existsSync, readFileSync } = require('node:fs');
const path = require('node:path');
const { preProcessFile } = require('typescript');

const root = path.join(__dirname, '..');
const LAYERS = { config: 0, framework: 1, components: 2, providers: 2, component: 3, index: 4, test: 5, cli: 6 };

/** The source file that a relative specifier names, from the root. */
function resolve(importer, specifier) {
  if (!specifier.startsWith('.')) return undefined;
  const stem = path.join(importer, '..', specifier).replace(/\.js$/, '');
  return [`${stem}.ts`, path.join(stem, 'index.ts')].find((file) => existsSync(path.join(root, file)));
}

/** A provider, a framework's component or base, a service, or else a top-level folder. */
function partOf(file) {
  const folders = file.replace(/\.ts$/, '').split(path.sep);
  const isInFramework = folders[0] === 'components' && existsSync(path.join(root, 'components', folders[1], 'base'));
  const layer = LAYERS[folders[0]];
  return { layer, name: folders.slice(0, isInFramework ? 3 : layer === LAYERS.components ? 2 : 1).join('/') };
}

/** Makes a rule of a function that says what is wrong with one file's import of another, if anything. */
const ruleOf = (problemWith) => ({
  create(context) {
    const importer = path.relative(root, context.filename);
    const check = ({ source }) => {
      const imported = typeof source?.value === 'string' && resolve(importer, source.value);
      const message = imported && problemWith(importer, imported);
      if (message) context.report({ node: source, message });
    };
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportNamedDeclaration: check,
      ExportAllDeclaration: check,
    };
  },
});

function wrongWay(importer, imported) {
  const [from, to] = [partOf(importer), partOf(imported)];
  const isAllowed = to.layer < from.layer || [from.name, path.join(from.name, '../base')].includes(to.name);
  return isAllowed ? null : `${from.name} must not import ${to.name}`;
}

const imports = new Map();

function importsOf(file) {
  if (!imports.has(file)) {
    const { importedFiles } = preProcessFile(readFileSync(path.join(root, file), 'utf8'));
    imports.set(
      file,
      importedFiles.flatMap(({ fileName }) => resolve(file, fileName) ?? []),
    );
  }
  return imports.get(file);
}

/** Imports of types count too. */
function circle(importer, imported) {
  const ways = new Map([[imported, imported]]);
  for (const [file, way] of ways) {
    if (file === importer) return `this import closes a circle: ${way}`;
    for (const next of importsOf(file)) if (!ways.has(next)) ways.set(next, `${way} → ${next}`);
  }
  return null;
}

module.exports = { 'one-way-imports': ruleOf(wrongWay), 'no-import-circles': ruleOf(circle) };
