import type { LibraryHandle } from 'koffi';
import { messageOf, RankwireError } from '../errors';
import { koffi } from './koffi';

/** Loads a shared library, or throws `UNAVAILABLE` with `remedy`, which says how to get it. */
export function loadLibrary(path: string, remedy: string): LibraryHandle {
  try {
    const library = koffi.load(path);
    // koffi unloads a collected handle, but libraries with threads or exit hooks must stay.
    loaded.set(path, loaded.get(path) ?? library);
    return library;
  } catch (thrown) {
    throw new RankwireError('UNAVAILABLE', `cannot load ${path} (${messageOf(thrown)}); ${remedy}`, { cause: thrown });
  }
}

const loaded = new Map<string, LibraryHandle>();

/**
 * Binds each function on its first call, since start-up would otherwise pay for them all. Declare pointers as
 * `uintptr_t`: numbers pass faster than buffers, and results below 2^53 come back as numbers.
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
