import type { Counters } from '../counters';
import { defineFramework, type Module } from './component';
import type { MemoryRegion } from './memory';

/** What a registration allows, as bits. Local reads are always allowed. */
export const Access = {
  LocalRead: 0,
  LocalWrite: 1,
  RemoteRead: 2,
  RemoteWrite: 4,
  RemoteAtomic: 8,
} as const;

/** All that a cache knows of a transport. */
export interface Registrar<R> {
  /** Never given an empty region. Throws `RESOURCE_EXHAUSTED` where releasing other registrations might help. */
  register(region: MemoryRegion, access: number): R;
  deregister(registration: R): void;
}

export interface MrCacheEntry<R> {
  /** Covers the region that was asked for, and possibly more of the same allocation. */
  readonly registration: R;
}

/**
 * A hit needs the same non-zero `bufferId`, a range that contains the request, and every access bit asked for.
 * An entry in use is never deregistered. A full cache still serves the request, uncached.
 */
export interface MrCache<R> {
  /** When registering is refused, evicts idle entries and retries; throws the refusal once none is left. */
  acquire(region: MemoryRegion, access: number): MrCacheEntry<R>;
  /** Once for each `acquire`. */
  release(entry: MrCacheEntry<R>): void;
  /** The buffer is gone: its idle entries go now, and the others at their last release. */
  invalidate(bufferId: number): void;
  /** Deregisters every idle entry, and returns how many there were. */
  flush(): number;
  /** Deregisters everything. A later `release` does nothing. */
  close(): void;
}

export interface MrCacheOptions {
  /** For `hits`, `misses`, `evictions`, `stale`, `entries` and `pinned_bytes`; prefixed with the transport's name. */
  readonly counters: Counters;
  /** False for entries that lock no pages, such as mappings, to which RLIMIT_MEMLOCK does not apply. */
  readonly pinsMemory: boolean;
}

export interface MrCacheModule extends Module {
  createCache<R>(registrar: Registrar<R>, options: MrCacheOptions): MrCache<R>;
}

export const MRCACHE_FRAMEWORK = defineFramework<MrCacheModule>({
  name: 'mrcache',
  description: 'Remembers memory registrations',
  aliases: ['rcache'],
  absentComponents: {
    udreg: "libudreg's ABI is not public, so it is not bound; `tree` deregisters lazily as it does",
  },
});
