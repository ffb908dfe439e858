const path = require('node:path');
const js = require('@eslint/js');
const globals = require('globals');
const typescript = require('typescript-eslint');

const LAYERS = { config: 0, framework: 1, components: 2, providers: 2, component: 3, index: 4, test: 5, cli: 6 };

function partOf(file) {
  const [top, folder] = path
    .relative(__dirname, file)
    .replace(/\.[jt]s$/, '')
    .split(path.sep);
  const layer = LAYERS[top || 'index'];
  return { layer, name: layer === LAYERS.components ? `${top}/${folder}` : top || 'index' };
}

/** Imports point one way, and no provider or component imports another. Providers share providers/base. */
const oneWayImports = {
  create(context) {
    const from = partOf(context.filename);
    const check = ({ source }) => {
      if (typeof source?.value !== 'string' || !source.value.startsWith('.')) return;
      const to = partOf(path.resolve(path.dirname(context.filename), source.value));
      if (to.name === 'providers/base' && from.name.startsWith('providers/')) return;
      if (to.layer >= from.layer && to.name !== from.name) {
        context.report({ node: source, message: `${from.name} must not import ${to.name}` });
      }
    };
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportNamedDeclaration: check,
      ExportAllDeclaration: check,
    };
  },
};

const source = ['{index,component}.ts', '{cli,components,config,framework,providers,test/conformance}/**/*.ts'];

module.exports = typescript.config(
  { ignores: ['**/dist', 'coverage'] },
  js.configs.recommended,
  typescript.configs.recommended,
  { languageOptions: { globals: { ...globals.node, ...globals.jest } } },
  { ignores: source, rules: { '@typescript-eslint/no-require-imports': 'off' } },
  {
    files: source,
    plugins: { rankwire: { rules: { 'one-way-imports': oneWayImports } } },
    rules: {
      'rankwire/one-way-imports': 'error',
      '@typescript-eslint/no-restricted-imports': [
        'error',
        { name: 'koffi', allowTypeImports: true, message: 'Use framework/native/koffi, which loads it lazily.' },
      ],
      '@typescript-eslint/consistent-type-imports': 'error',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }],
    },
  },
);
