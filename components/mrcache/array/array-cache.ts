import type { MemoryRegion } from '../../../framework/contracts/memory';
import type { MrCacheOptions, Registrar } from '../../../framework/contracts/mrcache';
import { BoundedMrCache, type CacheEntry, type RegistrationPlan } from '../base/bounded-cache';
import type { CacheLimits } from '../base/limits';

export class ArrayCache<R> extends BoundedMrCache<R> {
  private readonly slots: CacheEntry<R>[] = [];
  private readonly checkStale: boolean;

  constructor(registrar: Registrar<R>, options: MrCacheOptions, params: CacheLimits & { checkStale: boolean }) {
    super(registrar, options, params);
    // Mappings come from the address spaces of several peers, where an overlap proves nothing.
    this.checkStale = params.checkStale && options.pinsMemory;
  }

  protected find(region: MemoryRegion, access: number): CacheEntry<R> | null {
    const { slots } = this;
    const { bufferId } = region;
    for (let i = 0; i < slots.length; i++) {
      const entry = slots[i];
      if (entry.bufferId === bufferId && entry.contains(region) && entry.allows(access)) return entry;
    }
    return null;
  }

  protected add(entry: CacheEntry<R>): void {
    this.slots.push(entry);
  }

  protected remove(entry: CacheEntry<R>): void {
    this.slots.splice(this.slots.indexOf(entry), 1);
  }

  protected entriesOf(bufferId: number): CacheEntry<R>[] {
    return this.slots.filter((entry) => entry.bufferId === bufferId);
  }

  protected override plan(region: MemoryRegion, access: number): RegistrationPlan {
    if (this.checkStale) this.purgeOverlapped(region);
    return super.plan(region, access);
  }

  /** Two live allocations cannot share an address, so another buffer's entry within this one is dead. */
  private purgeOverlapped({ bufferId, allocationAddress: start, allocationLength }: MemoryRegion): void {
    const end = start + allocationLength;
    const dead = this.slots.filter((entry) => entry.bufferId !== bufferId && entry.address < end && start < entry.end);
    for (const entry of dead) this.dropStale(entry);
  }
}
