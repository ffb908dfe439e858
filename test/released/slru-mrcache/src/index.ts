import { BoundedMrCache, defineComponent, MAX_BYTES_PARAM, param } from 'rankwire';
import type { CacheEntry, CacheLimits, MemoryRegion, MrCacheOptions, Registrar } from 'rankwire';

/**
 * Segmented LRU. An entry starts on probation and is protected once it is hit. Probation is evicted first, so a scan of
 * buffers that are each used once cannot push out the ones that are used again and again.
 */
class SegmentedCache<R> extends BoundedMrCache<R> {
  private readonly byBuffer = new Map<number, CacheEntry<R>[]>();
  // A Set keeps the order of insertion, which makes it a queue with the least recently used in front.
  private readonly onProbation = new Set<CacheEntry<R>>();
  private readonly proven = new Set<CacheEntry<R>>();
  private readonly protectedShare: number;

  constructor(registrar: Registrar<R>, options: MrCacheOptions, params: CacheLimits & { protectedPercent: number }) {
    super(registrar, options, params);
    this.protectedShare = params.protectedPercent / 100;
  }

  protected find(region: MemoryRegion, access: number): CacheEntry<R> | null {
    const entry = this.entriesOf(region.bufferId).find((each) => each.contains(region) && each.allows(access));
    if (!entry) return null;
    this.dequeue(entry);
    this.proven.add(entry);
    return entry;
  }

  protected add(entry: CacheEntry<R>): void {
    this.byBuffer.set(entry.bufferId, [...this.entriesOf(entry.bufferId), entry]);
    this.onProbation.add(entry);
  }

  protected remove(entry: CacheEntry<R>): void {
    const others = this.entriesOf(entry.bufferId).filter((each) => each !== entry);
    if (others.length > 0) this.byBuffer.set(entry.bufferId, others);
    else this.byBuffer.delete(entry.bufferId);
    this.dequeue(entry);
  }

  protected entriesOf(bufferId: number): readonly CacheEntry<R>[] {
    return this.byBuffer.get(bufferId) ?? [];
  }

  protected override victim(): CacheEntry<R> | null {
    // Probation keeps its share of the cache, or a new working set could never prove itself.
    const mostProtected = this.protectedShare * (this.proven.size + this.onProbation.size);
    for (const entry of this.proven) {
      if (this.proven.size <= mostProtected) break;
      this.proven.delete(entry);
      this.onProbation.add(entry);
    }
    for (const entry of this.onProbation) if (entry.users === 0) return entry;
    return super.victim();
  }

  private dequeue(entry: CacheEntry<R>): void {
    this.onProbation.delete(entry);
    this.proven.delete(entry);
  }
}

export default defineComponent({
  framework: 'mrcache',
  name: 'slru',
  description: 'Segmented LRU, which a scan does not flush',
  params: {
    maxEntries: param.integer({ default: 1024, min: 0, help: 'The most registrations that one cache keeps.' }),
    maxBytes: MAX_BYTES_PARAM,
    protectedPercent: param.integer({
      default: 80,
      min: 0,
      max: 100,
      help: 'The share of the entries that may be protected from a scan.',
    }),
  },
  open: ({ params }) => ({ createCache: (registrar, options) => new SegmentedCache(registrar, options, params) }),
});
