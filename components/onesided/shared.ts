import type { Collectives } from '../../framework/contracts/collectives';
import type { Peer } from '../../framework/contracts/peers';
import type { Rma } from '../../framework/contracts/rma';
import type { Typerep } from '../../framework/contracts/typerep';
import type { Counters } from '../../framework/counters';
import type { Memory } from '../../framework/memory/memory';
import type { Views } from '../../framework/memory/views';
import type { Progress } from '../../framework/progress/progress';
import type { Accumulators } from './accumulator';
import type { LongCopies } from './copy';
import type { PartTable } from './local-part';
import type { Requester } from './requester';

/** What all of a runtime's windows share. */
export interface Shared {
  readonly memory: Memory;
  readonly progress: Progress;
  readonly typerep: Typerep;
  readonly rma: Rma;
  readonly collectives: Collectives;
  readonly counters: Counters;
  readonly nicAtomics: boolean;
  readonly parts: PartTable;
  readonly accumulators: Accumulators;
  readonly views: Views;
  readonly longCopies: LongCopies;
  readonly lossListeners: Set<(peer: Peer) => void>;
  requesterOf(peer: Peer): Requester;
}
