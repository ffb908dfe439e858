import type { MemoryRegion } from '../../../framework/contracts/memory';
import { BoundedMrCache, type CacheEntry, type RegistrationPlan } from '../base/bounded-cache';
import { IntervalIndex } from './interval-index';

export class TreeCache<R> extends BoundedMrCache<R> {
  private readonly buffers = new Map<number, IntervalIndex<CacheEntry<R>>>();
  /** Most buffers have one entry, and this reaches it with fewer trips to memory. */
  private readonly soleEntries = new Map<number, CacheEntry<R>>();

  protected find(region: MemoryRegion, access: number): CacheEntry<R> | null {
    const entry = this.soleEntries.get(region.bufferId) ?? this.containing(region);
    return entry !== null && entry.contains(region) && entry.allows(access) ? entry : null;
  }

  /** An entry that has the range but lacks a right is replaced by one with both sets of rights. */
  protected override plan(region: MemoryRegion, access: number): RegistrationPlan {
    let plan = super.plan(region, access);
    for (let weaker = this.containing(region); weaker; weaker = this.containing(region)) {
      const { address, end } = weaker;
      const widest = end - address > plan.region.length ? { ...region, address, length: end - address } : plan.region;
      plan = { region: widest, access: plan.access | weaker.access };
      this.drop(weaker);
    }
    return plan;
  }

  protected add(entry: CacheEntry<R>): void {
    const { bufferId, address, end } = entry;
    for (const enclosed of this.buffers.get(bufferId)?.within(address, end) ?? []) this.drop(enclosed);
    let index = this.buffers.get(bufferId);
    if (!index) {
      index = new IntervalIndex();
      this.buffers.set(bufferId, index);
    }
    index.add(entry);
    this.onChanged(bufferId, index);
  }

  protected remove(entry: CacheEntry<R>): void {
    const index = this.buffers.get(entry.bufferId)!;
    index.remove(entry);
    this.onChanged(entry.bufferId, index);
  }

  protected entriesOf(bufferId: number): readonly CacheEntry<R>[] {
    return this.buffers.get(bufferId)?.items ?? [];
  }

  private onChanged(bufferId: number, { items }: IntervalIndex<CacheEntry<R>>): void {
    if (items.length === 0) this.buffers.delete(bufferId);
    if (items.length === 1) this.soleEntries.set(bufferId, items[0]);
    else this.soleEntries.delete(bufferId);
  }

  private containing({ bufferId, address, length }: MemoryRegion): CacheEntry<R> | null {
    const index = this.buffers.get(bufferId);
    return index === undefined ? null : index.containing(address, address + length);
  }
}
