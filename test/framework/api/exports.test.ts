import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';

const ROOT = join(__dirname, '../../..');
const ENTRIES = {
  rankwire: 'dist/index.d.ts',
  'rankwire/component': 'dist/component.d.ts',
  'rankwire/conformance': 'dist/test/conformance/index.d.ts',
};
const FROM_FRAMEWORK = /^import \{([^}]*)\} from '(?:\.\.\/)+(?:framework|config)[^']*';/gm;

const program = ts.createProgram(
  Object.values(ENTRIES).map((entry) => join(ROOT, entry)),
  { module: ts.ModuleKind.Node20, strict: true, types: ['node'], typeRoots: [join(ROOT, 'node_modules/@types')] },
);
const checker = program.getTypeChecker();
const isShipped = (file: ts.SourceFile) => file.fileName.startsWith(join(ROOT, 'dist'));

interface Export {
  readonly path: string;
  readonly isValue: boolean;
  /** Of a class. */
  readonly members: string[];
}

/** Released as classes, so their members stay pinned. */
const FORMER_CLASSES = ['Connection', 'Listener'];

/** Protected members count only where the class can be extended. */
function membersOf(symbol: ts.Symbol, isValue: boolean): string[] {
  const hidden = isValue ? ts.ModifierFlags.Private : ts.ModifierFlags.NonPublicAccessibilityModifier;
  const types = [checker.getDeclaredTypeOfSymbol(symbol), ...(isValue ? [checker.getTypeOfSymbol(symbol)] : [])];
  return types
    .flatMap((type) => type.getProperties().flatMap(({ declarations = [] }) => declarations.slice(0, 1)))
    .filter((member) => isShipped(member.getSourceFile()) || FORMER_CLASSES.includes(symbol.name))
    .filter((member) => !(ts.getCombinedModifierFlags(member) & hidden))
    .map((member) => ts.getNameOfDeclaration(member).getText())
    .filter((name) => !name.startsWith('#'))
    .sort();
}

function exportsOf(module: ts.Symbol, loaded: object, prefix = ''): Export[] {
  return checker.getExportsOfModule(module).flatMap((alias) => {
    const symbol = alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
    const [path, isValue] = [prefix + alias.name, alias.name in loaded];
    const isClass = symbol.flags & ts.SymbolFlags.Class || FORMER_CLASSES.includes(path);
    const members = isClass ? membersOf(symbol, isValue) : [];
    const inner = symbol.flags & ts.SymbolFlags.ValueModule ? exportsOf(symbol, loaded[alias.name], `${path}.`) : [];
    return [{ path, isValue, members }, ...inner];
  });
}

function exportsOfEntry(entry: string): Export[] {
  const file = join(ROOT, ENTRIES[entry]);
  return exportsOf(checker.getSymbolAtLocation(program.getSourceFile(file)), require(file.replace('.d.ts', '.js')));
}

const nameOf = ({ path }: Export) => path.split('.').at(-1);

describe.each(Object.keys(ENTRIES))('%s', (entry) => {
  // Whatever is added here has to keep working in every later release. `jest -u` accepts a change.
  it('exports exactly these names and class members', () => {
    const lines = exportsOfEntry(entry).flatMap(({ path, isValue, members }) => [
      `${path}${isValue ? '' : ' (type)'}`,
      ...members.map((member) => `${path}: ${member}`),
    ]);
    expect(lines.sort().join('\n')).toMatchSnapshot();
  });

  it('has each of them in the manual', () => {
    const page = readFileSync(join(ROOT, 'docs/exports.md'), 'utf8');
    const isListed = (each: Export) => page.includes(each.isValue ? `\`${nameOf(each)}\`` : `_\`${nameOf(each)}\`_`);
    expect(exportsOfEntry(entry).filter((each) => !isListed(each))).toEqual([]);
  });
});

it('has declarations that are whole without their internal parts', () => {
  const problems = program
    .getSourceFiles()
    .filter(isShipped)
    .flatMap((file) => program.getSemanticDiagnostics(file))
    .map(({ file, messageText }) => `${file.fileName}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`);
  expect(problems).toEqual([]);
});

it('exports for authors every value that a built-in provider takes from the framework', () => {
  const exported = exportsOfEntry('rankwire/component')
    .filter(({ isValue }) => isValue)
    .map(nameOf);
  const used = (readdirSync(join(ROOT, 'providers'), { recursive: true }) as string[])
    // Authors get `lifeline` whole, so they need nothing that it is made of.
    .filter((file) => file.endsWith('.ts') && !file.startsWith('base/lifeline/'))
    .flatMap((file) => [...readFileSync(join(ROOT, 'providers', file), 'utf8').matchAll(FROM_FRAMEWORK)])
    .flatMap(([, names]) => names.split(','))
    .map((name) => name.trim())
    .filter((name) => name !== '' && !name.startsWith('type '));
  expect(used).toContain('defineComponent');
  expect([...new Set(used)].filter((name) => !exported.includes(name))).toEqual([]);
});

it('marks as deprecated in rankwire exactly the names that have moved to rankwire/component', () => {
  const [programs, authors] = ['rankwire', 'rankwire/component'].map((entry) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(join(ROOT, ENTRIES[entry])))),
  );
  const atHomeInBoth = ['RankwireError', 'ErrorCode'];
  const moved = programs.filter(
    ({ name }) => authors.some((each) => each.name === name) && !atHomeInBoth.includes(name),
  );
  const marked = programs.filter(({ declarations }) =>
    ts.getTextOfJSDocComment(ts.getJSDocDeprecatedTag(declarations[0])?.comment)?.includes('rankwire/component'),
  );
  expect(moved.map(({ name }) => name)).toContain('defineComponent');
  expect(marked.map(({ name }) => name)).toEqual(moved.map(({ name }) => name));
});

it('gives one copy of each value through both entries, to import and require alike', () => {
  const script = `(async () => {
    const [programs, authors] = [require('rankwire'), require('rankwire/component')];
    const differing = (a, b) => Object.keys(a).filter((name) => a[name] !== b[name]);
    const runtime = await programs.init();
    console.log(JSON.stringify([
      differing(programs, await import('rankwire')),
      differing(authors, await import('rankwire/component')),
      differing(authors, programs).filter((name) => name in programs),
      runtime.registry instanceof authors.Registry,
    ]));
    await runtime.close();
  })()`;
  const output = execFileSync(process.execPath, ['-e', script], { cwd: ROOT, encoding: 'utf8' });
  expect(JSON.parse(output)).toEqual([[], [], [], true]);
});
