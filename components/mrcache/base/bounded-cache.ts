import { MemoryKind, type MemoryRegion } from '../../../framework/contracts/memory';
import type { MrCache, MrCacheEntry, MrCacheOptions, Registrar } from '../../../framework/contracts/mrcache';
import type { Counter } from '../../../framework/counters';
import { RankwireError } from '../../../framework/errors';
import { defaultByteLimit, type CacheLimits } from './limits';

/** A registration in a `BoundedMrCache`, which alone makes and changes it. */
export class CacheEntry<R> implements MrCacheEntry<R> {
  readonly bufferId: number;
  readonly address: number;
  readonly end: number;
  /** 0 while it is idle. */
  users = 1;
  /** @internal */
  readonly onHost: boolean;
  /** @internal Whether a look-up can find it. One that cannot is deregistered at its last release. */
  cached = false;
  /** @internal By the cache's count of releases. */
  releasedAt = 0;

  /** @internal */
  constructor(
    readonly registration: R,
    region: MemoryRegion,
    readonly access: number,
  ) {
    this.bufferId = region.bufferId;
    this.address = region.address;
    this.end = region.address + region.length;
    this.onHost = (region.kind & MemoryKind.Host) !== 0;
  }

  contains(region: MemoryRegion): boolean {
    return (
      this.bufferId === region.bufferId && this.address <= region.address && region.address + region.length <= this.end
    );
  }

  allows(access: number): boolean {
    return (this.access & access) === access;
  }
}

export interface RegistrationPlan {
  readonly region: MemoryRegion;
  readonly access: number;
}

/**
 * All that the MR cache contract asks for except the index: use counts, limits, eviction, retries and counters.
 * A cache supplies the four abstract methods, and may override `plan` and `victim`.
 */
export abstract class BoundedMrCache<R> implements MrCache<R> {
  private readonly pinsMemory: boolean;
  private readonly cached = new Set<CacheEntry<R>>();
  /** The entries that were idle at `sortedAt`, the oldest last. Sorting now and then spares each hit a linked list. */
  private candidates: CacheEntry<R>[] = [];
  private sortedAt = 0;
  private releases = 0;
  private readonly registered = new Set<CacheEntry<R>>();
  private readonly maxEntries: number;
  private readonly maxBytes: number;
  private cachedBytes = 0;
  private closed = false;
  private readonly hits: Counter;
  private readonly misses: Counter;
  private readonly evictions: Counter;
  private readonly stale: Counter;
  private readonly entries: Counter;
  private readonly pinnedBytes: Counter;

  constructor(
    private readonly registrar: Registrar<R>,
    { counters, pinsMemory }: MrCacheOptions,
    limits: CacheLimits,
  ) {
    this.pinsMemory = pinsMemory;
    this.maxEntries = limits.maxEntries;
    this.maxBytes = limits.maxBytes ?? (pinsMemory ? defaultByteLimit() : Infinity);
    this.hits = counters.counter('hits');
    this.misses = counters.counter('misses');
    this.evictions = counters.counter('evictions');
    this.stale = counters.counter('stale');
    this.entries = counters.counter('entries');
    this.pinnedBytes = counters.counter('pinned_bytes');
  }

  /** An entry that `contains` the region and `allows` the access. */
  protected abstract find(region: MemoryRegion, access: number): CacheEntry<R> | null;
  protected abstract add(entry: CacheEntry<R>): void;
  protected abstract remove(entry: CacheEntry<R>): void;
  protected abstract entriesOf(bufferId: number): readonly CacheEntry<R>[];

  /** What a miss registers, which may be more than was asked. Device memory is widened to its allocation. */
  protected plan(region: MemoryRegion, access: number): RegistrationPlan {
    if (region.kind & MemoryKind.Host) return { region, access };
    return { region: { ...region, address: region.allocationAddress, length: region.allocationLength }, access };
  }

  /** The idle entry to evict next, by default the one released longest ago. Null only if none is idle. */
  protected victim(): CacheEntry<R> | null {
    for (let entry; (entry = this.candidates.pop());) {
      if (entry.cached && entry.users === 0 && entry.releasedAt <= this.sortedAt) return entry;
    }
    if (this.sortedAt === this.releases) return null;
    this.sortedAt = this.releases;
    this.candidates = [...this.cached].filter(({ users }) => users === 0).sort((a, b) => b.releasedAt - a.releasedAt);
    return this.candidates.pop() ?? null;
  }

  acquire(region: MemoryRegion, access: number): MrCacheEntry<R> {
    const entry = this.find(region, access);
    if (entry === null) return this.miss(region, access);
    this.hits.value++;
    entry.users++;
    return entry;
  }

  release(released: MrCacheEntry<R>): void {
    const entry = released as CacheEntry<R>;
    if (--entry.users !== 0) return;
    if (entry.cached) entry.releasedAt = ++this.releases;
    else this.deregister(entry);
  }

  invalidate(bufferId: number): void {
    for (const entry of [...this.entriesOf(bufferId)]) this.dropStale(entry);
  }

  flush(): number {
    let count = 0;
    while (this.evict()) count++;
    return count;
  }

  close(): void {
    this.closed = true;
    for (const entry of this.registered) {
      if (entry.cached) this.drop(entry);
      this.deregister(entry);
    }
  }

  /** Takes an entry out of the cache. If it is in use, it stays registered for its users. */
  protected drop(entry: CacheEntry<R>): void {
    entry.cached = false;
    this.cached.delete(entry);
    this.cachedBytes -= limitedBytes(entry);
    this.remove(entry);
    if (entry.users === 0) this.deregister(entry);
  }

  /** Drops an entry whose buffer is known to be gone. */
  protected dropStale(entry: CacheEntry<R>): void {
    this.stale.value++;
    this.drop(entry);
  }

  private miss(region: MemoryRegion, access: number): CacheEntry<R> {
    if (this.closed) throw new RankwireError('CLOSED', 'mrcache: the cache is closed');
    if (region.length === 0) throw new RankwireError('INVALID_ARGUMENT', 'mrcache: zero bytes cannot be registered');
    this.misses.value++;
    if (region.bufferId === 0 || this.maxEntries === 0) return this.registerEvicting(region, access);
    const plan = this.plan(region, access);
    this.makeRoom(plan.region.kind & MemoryKind.Host ? plan.region.length : 0);
    const isWider = plan.region.length > region.length || plan.access !== access;
    const entry = (isWider && this.tryRegister(plan)) || this.registerEvicting(region, access);
    if (this.hasRoom(limitedBytes(entry))) {
      entry.cached = true;
      this.cached.add(entry);
      this.cachedBytes += limitedBytes(entry);
      this.add(entry);
    }
    return entry;
  }

  private hasRoom(bytes: number): boolean {
    return this.cached.size < this.maxEntries && this.cachedBytes + bytes <= this.maxBytes;
  }

  private makeRoom(bytes: number): void {
    if (bytes > this.maxBytes) return;
    while (!this.hasRoom(bytes)) if (!this.evict()) return;
  }

  private evict(): boolean {
    const entry = this.victim();
    if (entry === null) return false;
    this.evictions.value++;
    this.drop(entry);
    return true;
  }

  /** Registering more than was asked is only a bet on later hits, so it is worth no eviction and no error. */
  private tryRegister({ region, access }: RegistrationPlan): CacheEntry<R> | null {
    try {
      return this.register(region, access);
    } catch {
      return null;
    }
  }

  private registerEvicting(region: MemoryRegion, access: number): CacheEntry<R> {
    for (;;) {
      try {
        return this.register(region, access);
      } catch (thrown) {
        if ((thrown as RankwireError | null)?.code !== 'RESOURCE_EXHAUSTED' || !this.evict()) throw thrown;
      }
    }
  }

  private register(region: MemoryRegion, access: number): CacheEntry<R> {
    const entry = new CacheEntry(this.registrar.register(region, access), region, access);
    this.registered.add(entry);
    this.count(entry, 1);
    return entry;
  }

  private deregister(entry: CacheEntry<R>): void {
    if (!this.registered.delete(entry)) return;
    this.count(entry, -1);
    this.registrar.deregister(entry.registration);
  }

  private count(entry: CacheEntry<R>, sign: number): void {
    this.entries.value += sign;
    if (this.pinsMemory) this.pinnedBytes.value += sign * (entry.end - entry.address);
  }
}

/** Device memory locks no host pages, so the byte limit leaves it out. */
function limitedBytes(entry: CacheEntry<unknown>): number {
  return entry.onHost ? entry.end - entry.address : 0;
}
