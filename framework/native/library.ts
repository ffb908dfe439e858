import type { LibraryHandle } from 'koffi';
import { messageOf, RankwireError } from '../errors';
import { koffi } from './koffi';

/** koffi unloads a collected handle, but libraries with threads or exit hooks must stay. */
const loaded = new Map<string, LibraryHandle>();

/**
 * Loads a shared library, or throws `UNAVAILABLE` with `remedy`, which says how to get it. A declaration is a C
 * prototype. Declare pointers as `uintptr_t`: numbers pass faster than buffers, and results below 2^53 come back as numbers.
 */
export function bindLibrary<Functions extends object>(
  path: string,
  remedy: string,
  declarations: Record<keyof Functions, string>,
): Functions {
  try {
    if (!loaded.has(path)) loaded.set(path, koffi.load(path));
  } catch (thrown) {
    throw new RankwireError('UNAVAILABLE', `cannot load ${path} (${messageOf(thrown)}); ${remedy}`, { cause: thrown });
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
