import { Linter } from 'eslint';
import { join } from 'node:path';

const ROOT = join(__dirname, '../..');
const config = require('../../eslint.config');

/** What the repository's own rules would say if `file` held nothing but `code`. */
const complaints = (file: string, code: string) =>
  new Linter({ cwd: ROOT }).verify(code, config, join(ROOT, file)).map(({ message }) => message);

it.each(['import', 'export * from', 'export type * from'])('lint refuses a circle that `%s` closes', (statement) => {
  expect(complaints('framework/errors.ts', `${statement} './api/runtime';`)).toEqual([
    expect.stringMatching(/closes a circle: framework\/api\/runtime.ts → .*framework\/errors.ts$/),
  ]);
});

it.each([
  ['config/new.ts', '../framework/errors', 'config must not import framework'],
  ['framework/new.ts', '../providers/shm', 'framework must not import providers/shm'],
  ['providers/ofi/new.ts', '../shm', 'providers/ofi must not import providers/shm'],
  ['components/mrcache/base/new.ts', '../tree', 'components/mrcache/base must not import components/mrcache/tree'],
])('lint refuses %s an import of %s', (file, specifier, message) => {
  expect(complaints(file, `import '${specifier}';`)).toEqual([message]);
});

it.each([
  ['providers/ofi/new.ts', '../../framework/errors'],
  ['providers/ofi/new.ts', '../base/lifeline'],
  ['components/mrcache/tree/new.ts', '../base/limits'],
])('lint allows %s an import of %s', (file, specifier) => {
  expect(complaints(file, `import '${specifier}';`)).toEqual([]);
});
