import type { Token } from './component';
import type { Group } from './peers';
import type { Operation } from './progress';

export interface Agreement {
  /**
   * Every living member calls it, and each gets the same subgroup: all of them, and none that died without calling it.
   * Cancelling ends only the wait. The agreement goes on, and this member's next call gives its outcome.
   */
  shrink<T>(group: Group, wrap: (survivors: Group) => T): Operation<T>;
}

export const AGREEMENT: Token<Agreement> = 'agreement';
