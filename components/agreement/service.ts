import { AGREEMENT, type Agreement } from '../../framework/contracts/agreement';
import { COLLECTIVES } from '../../framework/contracts/collectives';
import { defineService, type Resolved } from '../../framework/contracts/component';
import { ANY_SOURCE, ANY_TAG, MESSAGING } from '../../framework/contracts/messaging';
import type { Group } from '../../framework/contracts/peers';
import type { Operation, Steps } from '../../framework/contracts/progress';
import { RankwireError } from '../../framework/errors';
import { HostPayload } from '../../framework/memory/host-payload';
import { MEMORY } from '../../framework/memory/memory';
import { PEERS } from '../../framework/peers/peer-table';
import { Latch } from '../../framework/progress/latch';
import { Procedure, waitFor } from '../../framework/progress/procedure';
import { Consensus, type Members } from './consensus';

const needs = { collectives: COLLECTIVES, memory: MEMORY, messaging: MESSAGING, peers: PEERS };

/** A group's shrinks are numbered apart from its other children, which the survivors may not have made alike. */
interface Shrinks {
  started: number;
  /** Those that have given no caller a group yet, oldest first. */
  readonly unclaimed: Operation<Group>[];
}

class SurvivorAgreement implements Agreement {
  constructor(private readonly services: Resolved<typeof needs>) {}

  shrink<T>(group: Group, wrap: (survivors: Group) => T): Operation<T> {
    return new Procedure('shrink', this.waitSteps(group, wrap));
  }

  private *waitSteps<T>(group: Group, wrap: (survivors: Group) => T): Steps<T> {
    const shrinks = group.namespace.stateOf<Shrinks>(this, group.name, () => ({ started: 0, unclaimed: [] }));
    const agreement = shrinks.unclaimed.shift() ?? new Procedure('shrink', this.agreeSteps(group, shrinks.started++));
    // The others count on this member whether or not it still waits, so cancelling must not reach the agreement.
    const end = new Latch('shrink', () => shrinks.unclaimed.push(agreement));
    agreement.listener = { onSettled: () => end.succeed() };
    if (!agreement.settled) yield* waitFor(end);
    // The others may still be in an agreement that has failed here, so this member can never start the next.
    if (agreement.error !== null) shrinks.unclaimed.unshift(agreement);
    return wrap(yield* waitFor(agreement));
  }

  private *agreeSteps(group: Group, index: number): Steps<Group> {
    this.failCollectivesAfterLoss(group);
    const consensus = new Consensus(this.membersOf(group.twin(`agreement${index}`)));
    const lost = yield* consensus.decide();
    new Procedure('answering the stragglers of a shrink', consensus.answerStragglers());
    if (lost.has(group.rank)) {
      throw new RankwireError('PEER_LOST', 'the other ranks have lost this one, and have shrunk without it');
    }
    const survivors = ranksOf(group).filter((rank) => !lost.has(rank));
    return group.subgroup(`shrink${index}`, survivors.indexOf(group.rank), survivors.length, (rank) => survivors[rank]);
  }

  /** A member that has not noticed the death may be waiting for this one in a collective, and must come to shrink too. */
  private failCollectivesAfterLoss(group: Group): void {
    const loss = ranksOf(group)
      .map((rank) => this.lossOf(group, rank))
      .find((error) => error !== null);
    if (loss) this.services.collectives.of(group).abandonNext(loss);
  }

  private membersOf(group: Group): Members {
    const { messaging, memory } = this.services;
    const context = messaging.contextOf(group, 'internal');
    return {
      rank: group.rank,
      size: group.size,
      lost: () => ranksOf(group).filter((rank) => this.lossOf(group, rank) !== null),
      canReceive() {
        try {
          context.peek(ANY_SOURCE, ANY_TAG);
          return true;
        } catch {
          return false;
        }
      },
      send: (to, tag, data) => context.send(to, tag, new HostPayload(memory, data, 0, data.length)),
      receive: (from, tag) => context.receiveMessage(from, tag, Uint32Array.BYTES_PER_ELEMENT * group.size),
    };
  }

  /** Connects to nobody, so it knows only of members that this one has dealt with. */
  private lossOf(group: Group, rank: number): RankwireError | null {
    const lost = this.services.peers.of(group.namespace).get(group.rankInNamespace(rank))?.lost;
    return lost?.code === 'PEER_LOST' ? lost : null;
  }
}

function ranksOf({ size }: Group): number[] {
  return Array.from({ length: size }, (_, rank) => rank);
}

export const agreementService = defineService({
  token: AGREEMENT,
  needs,
  create: (services): Agreement => new SurvivorAgreement(services),
});
