const js = require('@eslint/js');
const globals = require('globals');
const typescript = require('typescript-eslint');
const importRules = require('./scripts/import-rules');

const source = ['{index,component}.ts', '{cli,components,config,framework,providers,test/conformance}/**/*.ts'];

module.exports = typescript.config(
  { ignores: ['**/dist', 'coverage', 'test/released'] },
  js.configs.recommended,
  typescript.configs.recommended,
  { languageOptions: { globals: { ...globals.node, ...globals.jest } } },
  { ignores: source, rules: { '@typescript-eslint/no-require-imports': 'off' } },
  {
    files: source,
    plugins: { rankwire: { rules: importRules } },
    rules: {
      'rankwire/one-way-imports': 'error',
      'rankwire/no-import-circles': 'error',
      '@typescript-eslint/no-restricted-imports': [
        'error',
        { name: 'koffi', allowTypeImports: true, message: 'Use framework/platform/koffi, which loads it lazily.' },
      ],
      '@typescript-eslint/consistent-type-imports': 'error',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }],
    },
  },
);
