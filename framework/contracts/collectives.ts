import type { Group } from '../peers/group';
import type { Operation } from '../progress/operation';
import type { Token } from './component';

/** The collectives of one group. They run in the order called, which must be the same on every member. */
export interface GroupCollectives {
  barrier(): Operation;
  /** Gives every member each member's bytes, of any length. For setting up windows and communicators. */
  exchange(mine: Uint8Array): Operation<Uint8Array[]>;
}

export interface Collectives {
  /** Groups of one name share their collectives' state, which outlives them. */
  of(group: Group): GroupCollectives;
}

export const COLLECTIVES: Token<Collectives> = 'collectives';
