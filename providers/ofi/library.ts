import { RankwireError } from '../../framework/errors';
import {
  bindLibrary,
  bindPointer,
  Block,
  callAtThreadEnd,
  errnoName,
  readPointer,
  shortageBy,
  type NativeFunction,
} from '../../framework/platform';
import { FI, LAYOUT } from './abi';

export interface Libfabric {
  version(): number;
  getinfo(version: number, node: null, service: null, flags: number, hints: number, found: number): number;
  dupinfo(info: number): number;
  freeinfo(info: number): void;
  fabric(attributes: number, opened: number, context: number): number;
  strerror(code: number): string;
  /** libc's: `freeinfo` frees the strings in a set of hints. */
  strdup(text: string): number;
  /** libc's: in a worker, `process.env` is a copy. */
  setenv(name: string, value: string, overwrite: number): number;
  /** libibverbs's. It throws if libfabric does not link that. */
  isForkInitialized(): number;
}

const REMEDY =
  'install libfabric (`apt install libfabric1`, `dnf install libfabric` or conda-forge), or set transport_ofi_library to its path';

export function loadLibfabric(path: string): Libfabric {
  return bindLibrary<Libfabric>(path, REMEDY, {
    version: 'uint32_t fi_version()',
    getinfo: 'int fi_getinfo(uint32_t, const char *, const char *, uint64_t, uintptr_t, uintptr_t)',
    dupinfo: 'uintptr_t fi_dupinfo(uintptr_t)',
    freeinfo: 'void fi_freeinfo(uintptr_t)',
    fabric: 'int fi_fabric(uintptr_t, uintptr_t, uintptr_t)',
    strerror: 'const char *fi_strerror(int)',
    strdup: 'uintptr_t strdup(const char *)',
    setenv: 'int setenv(const char *, const char *, int)',
    isForkInitialized: 'int ibv_is_fork_initialized()',
  });
}

/** Returns a call's result, or throws if it is one of libfabric's negative error codes. */
export function succeeded(library: Libfabric, result: number, call: string): number {
  if (result >= 0) return result;
  const problem = `transport ofi: ${call} failed (${library.strerror(-result)})`;
  if (result === -FI.ENOMEM || result === -FI.ENOSPC) {
    throw new RankwireError('RESOURCE_EXHAUSTED', `${problem}; check \`ulimit -l\` and \`ulimit -v\``);
  }
  throw (
    shortageOf(-result, `transport ofi: ${call}`) ??
    new RankwireError('COMPONENT_FAILED', `${problem}; FI_LOG_LEVEL=warn makes libfabric say more`)
  );
}

/** libfabric's codes below 256 are errnos. */
export const shortageOf = (code: number, call: string) => shortageBy(errnoName(code), call);

/** The members of a struct that libfabric owns, up to and including the one at `offset`. */
export const structAt = (address: number, offset: number) => Block.at(address, offset + 8);

function entryOf(object: number, table: number, entry: number): number {
  const entries = readPointer(object + table);
  return entries && readPointer(entries + entry);
}

/**
 * Most of libfabric is inline functions, each of which calls through a table that its object points to. Every argument
 * is an integer or a pointer, which the 64-bit ABIs pass alike. Some providers, such as opx, leave null what they lack.
 */
export function method(
  object: number,
  table: number,
  entry: number,
  result: 'int' | 'intptr_t',
  arity: number,
): NativeFunction {
  const target = entryOf(object, table, entry);
  return target === 0 ? () => -FI.ENOSYS : bindPointer(target, result, new Array<string>(arity).fill('int64_t'));
}

/** The calls that every object has. Binding is slow beside a registration, so each function is bound once. */
export class ObjectCalls {
  private readonly bound = new Map<number, NativeFunction>();
  private readonly threadEndHooks = new Map<number, () => void>();

  /** A terminated worker runs no more JavaScript. Its objects close in the reverse order of their last call here. */
  closeWithThread(object: number): void {
    this.threadEndHooks.get(object)?.();
    this.threadEndHooks.set(object, callAtThreadEnd(entryOf(object, LAYOUT.fid.ops, LAYOUT.fi_ops.close), object));
  }

  close(object: number): number {
    this.threadEndHooks.get(object)?.();
    this.threadEndHooks.delete(object);
    return this.find(object, LAYOUT.fi_ops.close, 1)(object);
  }

  bind(object: number, to: number, flags = 0n): number {
    return this.find(object, LAYOUT.fi_ops.bind, 3)(object, to, flags);
  }

  control(object: number, command: number, argument = 0): number {
    return this.find(object, LAYOUT.fi_ops.control, 3)(object, command, argument);
  }

  private find(object: number, entry: number, arity: number): NativeFunction {
    const target = entryOf(object, LAYOUT.fid.ops, entry);
    if (!this.bound.has(target)) this.bound.set(target, method(object, LAYOUT.fid.ops, entry, 'int', arity));
    return this.bound.get(target)!;
  }
}
