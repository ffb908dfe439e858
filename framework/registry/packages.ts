import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire, Module } from 'node:module';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { describeOrigin, type Origin } from '../../config';
import { messageOf, RankwireError } from '../errors';

export interface LoadedComponent {
  /** Unchecked: the registry does that. */
  readonly component: unknown;
  /** Where it came from, for messages. */
  readonly source: string;
}

type Loader = () => Promise<unknown>;

const RELATIVE_PATH = /^\.\.?(\/|$)/;
const NEEDS_IMPORT = ['ERR_REQUIRE_ESM', 'ERR_REQUIRE_ASYNC_MODULE'];

const codeOf = (thrown: unknown) => (thrown as NodeJS.ErrnoException | null)?.code ?? '';
const manifestIn = (directory: string) => join(directory, 'package.json');

/** Loads the packages that `component_packages` names. `origin` is where that parameter was set. */
export async function loadComponentPackages(specifiers: readonly string[], origin: Origin): Promise<LoadedComponent[]> {
  // By identity, so that a package which is named twice, however spelt, is no duplicate of itself.
  const loaded = new Map<unknown, LoadedComponent>();
  for (const specifier of specifiers) {
    const source = `package "${specifier}" (component_packages from ${describeOrigin(origin)})`;
    for (const component of await componentsOf(specifier, origin, source)) loaded.set(component, { component, source });
  }
  return [...loaded.values()];
}

async function componentsOf(specifier: string, origin: Origin, source: string): Promise<unknown[]> {
  const directories = searchPath(specifier, origin);
  let components: unknown[] | undefined;
  try {
    for (const directory of directories) {
      const load = locate(specifier, directory);
      if (!load) continue;
      components = [mainExport(await load())].flat();
      break;
    }
  } catch (cause) {
    throw new RankwireError('INVALID_COMPONENT', `${source} failed to load: ${messageOf(cause)}`, { cause });
  }
  if (!components) {
    const advice = 'install it there, or give a path that starts with ./ or /';
    throw new RankwireError('INVALID_PARAM', `${source} was not found from ${directories.join(' or ')}; ${advice}`);
  }
  if (components.length > 0) return components;
  throw new RankwireError('INVALID_COMPONENT', `${source} exports an empty list of components`);
}

/** Whoever named a package meant it from where they stand: a file from its folder, a shell from its directory. */
function searchPath(specifier: string, { source, file }: Origin): string[] {
  const relative = RELATIVE_PATH.test(specifier);
  if (relative && file !== undefined) return [dirname(file)];
  const application = applicationDirectory();
  const places = relative && source !== 'program' ? [process.cwd(), application] : [application, process.cwd()];
  return [...new Set(file === undefined ? places : [dirname(file), ...places])];
}

function applicationDirectory(): string {
  const entry = require.main?.filename ?? process.argv[1];
  return entry && existsSync(entry) ? dirname(realpathSync(entry)) : process.cwd();
}

function locate(specifier: string, directory: string): Loader | null {
  if (specifier.startsWith('file:')) return locate(fileURLToPath(specifier), directory);
  if (isAbsolute(specifier) || RELATIVE_PATH.test(specifier)) {
    // Node reads `exports` only for a package that is asked for by name, which a package may do of itself.
    const folder = resolve(directory, specifier);
    const manifest = existsSync(manifestIn(folder)) ? JSON.parse(readFileSync(manifestIn(folder), 'utf8')) : {};
    if (manifest.name && manifest.exports) return locateModule(manifest.name, manifestIn(folder));
  }
  return locateModule(specifier, manifestIn(directory));
}

function locateModule(specifier: string, parent: string): Loader | null {
  const requireFromParent = createRequire(parent);
  let file: string;
  try {
    file = requireFromParent.resolve(specifier);
  } catch (thrown) {
    if (codeOf(thrown) === 'ERR_PACKAGE_PATH_NOT_EXPORTED') return () => importFrom(parent, specifier);
    // An installed package whose main file is missing has the same code, but names its manifest.
    if (codeOf(thrown) === 'MODULE_NOT_FOUND' && !(thrown as NodeJS.ErrnoException).path) return null;
    throw thrown;
  }
  return async () => {
    try {
      return requireFromParent(file);
    } catch (thrown) {
      if (NEEDS_IMPORT.includes(codeOf(thrown))) return import(pathToFileURL(file).href);
      throw thrown;
    }
  };
}

/** For packages that export to `import` alone. Node has no stable call that imports on another file's behalf. */
function importFrom(parent: string, specifier: string): Promise<unknown> {
  const filename = join(dirname(parent), 'importer.cjs');
  const importer = new Module(filename) as Module & { _compile(code: string, filename: string): void };
  importer._compile('module.exports = (specifier) => import(specifier);', filename);
  return importer.exports(specifier);
}

function mainExport(exported: unknown): unknown {
  const { components, default: byDefault } = Object(exported);
  return components ?? (byDefault === undefined || byDefault === exported ? exported : mainExport(byDefault));
}
