import { param, type ParamValues } from '../../config';
import { defineService, type ComponentContext } from '../../framework/contracts/component';
import { GROUPCACHE, type ActiveSet, type GroupCache } from '../../framework/contracts/groupcache';
import type { Group } from '../../framework/contracts/peers';
import type { Counter } from '../../framework/counters';
import { RankwireError } from '../../framework/errors';

const DEFAULT_SIZE = 100;

const params = {
  size: param.integer({
    default: DEFAULT_SIZE,
    help: 'How many strided groups are cached. 0 turns the cache off; a negative value warns and gives the default.',
    level: 'tuner',
  }),
  overflow: param.enum({
    values: ['fifo', 'abort'],
    default: 'fifo',
    help: 'What a new group does to a full cache: fifo drops the oldest entry, abort makes the call fail.',
    level: 'tuner',
  }),
};

/** Entries own nothing: order and failure belong to a group's name, so ranks may evict at different times. */
class FifoGroupCache implements GroupCache {
  private readonly entries = new Map<string, object>();
  private readonly capacity: number;
  private readonly mayEvict: boolean;
  private readonly hits: Counter;
  private readonly misses: Counter;
  private readonly evictions: Counter;
  private readonly held: Counter;
  private parents = 0;

  constructor({ params: { size, overflow }, counters, log }: ComponentContext<ParamValues<typeof params>>) {
    if (size < 0) log.warn(`groupcache_size is ${size}, but cannot be negative; using ${DEFAULT_SIZE}`);
    this.capacity = size < 0 ? DEFAULT_SIZE : size;
    this.mayEvict = overflow === 'fifo';
    this.hits = counters.counter('hits');
    this.misses = counters.counter('misses');
    this.evictions = counters.counter('evictions');
    this.held = counters.counter('entries');
  }

  strided<T extends object>(parent: Group, { start, stride, size }: ActiveSet, wrap: (group: Group) => T): T | null {
    const steps = (parent.rank - start) / stride;
    if (!Number.isInteger(steps) || steps < 0 || steps >= size) return null;
    const set = `${start}:${stride}:${size}`;
    const { namespace } = parent;
    const { id, timesFreed } = namespace.stateOf(this, parent.name, () => ({
      id: this.parents++,
      timesFreed: new Map<string, number>(),
    }));
    // Names are unique only within a namespace, and the cache serves all of a runtime's.
    const key = `${id}/${set}`;
    const cached = this.entries.get(key);
    if (cached) {
      this.hits.value++;
      return cached as T;
    }
    this.misses.value++;
    // A freed group's name is never used again, so that no message for it reaches its successor.
    const generation = timesFreed.get(set) ?? 0;
    const suffix = generation === 0 ? set : `${set}~${generation}`;
    const group = parent.subgroup(suffix, steps, size, (member) => start + member * stride);
    namespace.stateOf(this.entries, group.name, () => ({
      free: () => {
        timesFreed.set(set, generation + 1);
        this.entries.delete(key);
        this.held.value = this.entries.size;
      },
    }));
    const made = wrap(group);
    if (this.capacity > 0) this.insert(key, made);
    return made;
  }

  close(): void {
    this.entries.clear();
    this.held.value = 0;
  }

  private insert(key: string, entry: object): void {
    if (this.entries.size === this.capacity) this.evict();
    this.entries.set(key, entry);
    this.held.value = this.entries.size;
  }

  private evict(): void {
    if (!this.mayEvict) {
      throw new RankwireError(
        'RESOURCE_EXHAUSTED',
        `groupcache: all ${this.capacity} entries are taken; raise groupcache_size, or set groupcache_overflow to fifo`,
      );
    }
    const [oldest] = this.entries.keys();
    this.entries.delete(oldest);
    this.evictions.value++;
  }
}

export const groupcacheService = defineService({
  token: GROUPCACHE,
  params,
  create: (context): GroupCache => new FifoGroupCache(context),
});
