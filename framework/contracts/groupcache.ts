import type { Token } from './component';
import type { Group } from './peers';

/** The ranks `start`, `start + stride`, ... of a group, `size` in all. */
export interface ActiveSet {
  readonly start: number;
  readonly stride: number;
  readonly size: number;
}

export interface GroupCache {
  /**
   * What `wrap` made of the subgroup, the same for as long as it is cached; null if this rank is no member. A subgroup's
   * name depends only on its parent and the set, so one that is made again carries on where the evicted one was.
   */
  strided<T extends object>(parent: Group, set: ActiveSet, wrap: (group: Group) => T): T | null;
}

export const GROUPCACHE: Token<GroupCache> = 'groupcache';
