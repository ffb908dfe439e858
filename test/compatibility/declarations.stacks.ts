import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { ROOT } from '../support/launchers';

const DECLARATIONS = join(ROOT, 'test/released/declarations.ts');

it('compiles what was written against the released declarations', () => {
  const program = ts.createProgram([DECLARATIONS], {
    module: ts.ModuleKind.Node20,
    target: ts.ScriptTarget.ES2022,
    lib: ['lib.es2023.d.ts', 'lib.esnext.disposable.d.ts'],
    strict: true,
    skipLibCheck: true,
    noEmit: true,
    types: ['node'],
    typeRoots: [join(ROOT, 'node_modules/@types')],
  });
  expect(ts.formatDiagnostics(ts.getPreEmitDiagnostics(program), ts.createCompilerHost({}))).toBe('');
});

it('has each released value at run time', () => {
  const entries = { rankwire: require('../../dist'), conformance: require('../../dist/test/conformance') };
  const paths = readFileSync(DECLARATIONS, 'utf8').match(
    /(?<=(typeof|class \S+ extends) )(rankwire|conformance)[\w.]+/g,
  );
  const isMissing = (path: string) => path.split('.').reduce((holder, name) => holder?.[name], entries) === undefined;
  expect(paths).toEqual(expect.arrayContaining(['rankwire.init', 'rankwire.BoundedMrCache', 'rankwire.native.libc']));
  expect(paths.filter(isMissing)).toEqual([]);
});
