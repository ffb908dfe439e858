import type { LibraryHandle } from 'koffi';
import { messageOf, RankwireError, shortageOf } from '../errors';
import { koffi, needsLinux } from './koffi';
import { IS_NATIVE } from './support';

/** koffi unloads a collected handle, but libraries with threads or exit hooks must stay. */
const loaded = new Map<string, LibraryHandle>();

/** The loader gives only text. */
const LOADER_ERRNOS = [
  ['Too many open files in system', 'ENFILE'],
  ['Too many open files', 'EMFILE'],
  ['Cannot allocate memory', 'ENOMEM'],
];

/**
 * Loads a shared library, or throws `UNAVAILABLE` with `remedy`, which says how to get it. A declaration is a C
 * prototype. Declare pointers as `uintptr_t`: numbers pass faster than buffers, and results below 2^53 come back as numbers.
 */
export function bindLibrary<Functions extends object>(
  path: string,
  remedy: string,
  declarations: Record<keyof Functions, string>,
): Functions {
  if (!IS_NATIVE) throw needsLinux();
  try {
    if (!loaded.has(path)) loaded.set(path, koffi.load(path));
  } catch (thrown) {
    const problem = `cannot load ${path} (${messageOf(thrown)})`;
    const errno = LOADER_ERRNOS.find(([text]) => problem.includes(text))?.[1] ?? '';
    const missing = new RankwireError('UNAVAILABLE', `${problem}; ${remedy}`, { cause: thrown });
    throw shortageOf(errno, problem, thrown) ?? Object.assign(missing, { missingLibrary: path });
  }
  return bindLazily(() => loaded.get(path)!, declarations);
}

/** Binds the function at `address`, such as an entry of a table that a header's inline functions call through. */
export function bindPointer(address: number, result: string, parameters: readonly string[]): NativeFunction {
  return koffi.decode(address, koffi.proto(result, [...parameters]));
}

export type NativeFunction = (...args: (number | bigint)[]) => number;

/**
 * Binds each function on its first call, since start-up would otherwise pay for them all.
 * @internal
 */
export function bindLazily<Functions extends object>(
  library: () => LibraryHandle,
  declarations: Record<keyof Functions, string>,
): Functions {
  const functions: Record<string, (...args: unknown[]) => unknown> = {};
  for (const [name, declaration] of Object.entries<string>(declarations)) {
    functions[name] = (...args) => (functions[name] = library().func(declaration))(...args);
  }
  return functions as Functions;
}
