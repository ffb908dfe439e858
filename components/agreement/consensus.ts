import { ANY_SOURCE, ANY_TAG, type Message } from '../../framework/contracts/messaging';
import type { Operation, Steps } from '../../framework/contracts/progress';
import type { RankwireError } from '../../framework/errors';
import { waitFor } from '../../framework/progress/procedure';

/** Every message but `accept` lists lost ranks. */
const Tag = { report: 0, propose: 1, accept: 2, decide: 3 } as const;

/** One member's view of the others. Messages between two keep their order, and a dying member's may be lost. */
export interface Members {
  readonly rank: number;
  readonly size: number;
  /** The ranks that this member has seen die. */
  lost(): number[];
  /** False once no message can come any more. */
  canReceive(): boolean;
  send(to: number, tag: number, data: Uint8Array): void;
  /** Fails with `PEER_LOST` if the sender dies first, which `lost` then shows. */
  receive(from: number, tag: number): Operation<Message>;
}

/**
 * Uniform consensus on which members are lost, however many die meanwhile. The lowest living rank coordinates: it
 * gathers a report from everyone, proposes their union, and decides once everyone has accepted that.
 *
 * So when anybody decides, every living member holds the proposal, and a later coordinator only repeats it. One that
 * holds none knows that nobody has decided. This rests on a lost peer being a dead one, never only a slow one.
 */
export class Consensus {
  private proposal: Uint8Array | null = null;

  constructor(private readonly members: Members) {}

  /** Gives the lost ranks. */
  *decide(): Steps<Set<number>> {
    let coordinator = 0;
    while (coordinator < this.members.rank && !(yield* this.follow(coordinator))) coordinator++;
    if (coordinator === this.members.rank) yield* this.coordinate();
    return new Set(decode(this.proposal!));
  }

  /** For a member that has decided. Those whose coordinator died before it could tell them still need its answers. */
  *answerStragglers(): Steps<void> {
    const { members } = this;
    while (members.canReceive()) {
      const message = yield* unlessLost(members.receive(ANY_SOURCE, ANY_TAG));
      if (message?.tag === Tag.report) members.send(message.source, Tag.decide, this.proposal!);
      if (message?.tag === Tag.propose) members.send(message.source, Tag.accept, encode([]));
    }
  }

  /** False if the coordinator dies before its decision arrives. */
  private *follow(coordinator: number): Steps<boolean> {
    const { members } = this;
    members.send(coordinator, Tag.report, encode(members.lost()));
    for (;;) {
      const message = yield* unlessLost(members.receive(coordinator, ANY_TAG));
      if (message === null) return false;
      this.proposal = message.data;
      if (message.tag === Tag.decide) return true;
      members.send(coordinator, Tag.accept, encode([]));
    }
  }

  private *coordinate(): Steps<void> {
    const { members } = this;
    const followers = Array.from({ length: members.size - members.rank - 1 }, (_, index) => members.rank + 1 + index);
    if (this.proposal === null) {
      const reports = yield* this.gather(followers, Tag.report);
      this.proposal = encode(new Set([...members.lost(), ...reports.flatMap(decode)]));
    }
    for (const rank of followers) members.send(rank, Tag.propose, this.proposal);
    yield* this.gather(followers, Tag.accept);
    for (const rank of followers) members.send(rank, Tag.decide, this.proposal);
  }

  /** A message from each of the ranks that lives to send one. */
  private *gather(ranks: readonly number[], tag: number): Steps<Uint8Array[]> {
    const gathered: Uint8Array[] = [];
    // Posted together, so that the connections which they need are made side by side.
    for (const receive of ranks.map((rank) => this.members.receive(rank, tag))) {
      const message = yield* unlessLost(receive);
      if (message !== null) gathered.push(message.data);
    }
    return gathered;
  }
}

function* unlessLost(receive: Operation<Message>): Steps<Message | null> {
  try {
    return yield* waitFor(receive);
  } catch (thrown) {
    if ((thrown as RankwireError).code === 'PEER_LOST') return null;
    throw thrown;
  }
}

function encode(ranks: Iterable<number>): Uint8Array {
  return new Uint8Array(Uint32Array.from(ranks).buffer);
}

function decode(bytes: Uint8Array): number[] {
  return [...new Uint32Array(Uint8Array.from(bytes).buffer)];
}
