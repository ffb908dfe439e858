import { invalidArgument } from '../../framework/arguments';
import { MAX_TAG, type Message } from '../../framework/contracts/messaging';
import type { Group } from '../../framework/contracts/peers';
import type { Operation, Steps } from '../../framework/contracts/progress';
import { RankwireError, type ErrorCode } from '../../framework/errors';
import { Procedure, waitFor } from '../../framework/progress/procedure';
import { decode, decodeFailure, encode, encodeFailure, isFailure, type Encoded } from './codec';
import type { Mailbox } from './mailbox';

/** These say the same on every rank. Any other failure is one rank's own, and reaches the rest as `ABORTED`. */
const SHARED_CODES: readonly ErrorCode[] = ['PEER_LOST', 'TRUNCATED'];

/**
 * Collectives of values are made of messages, which carry their own lengths, so no round is spent on trading those.
 * Each call has the next tag, so any number may be under way.
 */
export class ValueCollectives {
  private nextTag = 0;

  constructor(
    private readonly group: Group,
    private readonly mailbox: Mailbox,
  ) {}

  broadcast(value: unknown, root: number, maxBytes: number): Operation<unknown> {
    return new Procedure('broadcastValue', this.broadcastSteps(this.newRound(maxBytes), value, root));
  }

  gather(value: unknown, root: number, maxBytes: number): Operation<unknown[] | undefined> {
    return new Procedure('gatherValues', this.gatherSteps(this.newRound(maxBytes), value, root));
  }

  scatter(values: unknown, root: number, maxBytes: number): Operation<unknown> {
    return new Procedure('scatterValues', this.scatterSteps(this.newRound(maxBytes), values, root));
  }

  /** A binomial tree, down which the message goes as it came. */
  private *broadcastSteps(round: Round, value: unknown, root: number): Steps<unknown> {
    const { rank, size } = this.group;
    const place = (rank - root + size) % size;
    const span = place === 0 ? 2 ** (32 - Math.clz32(size)) : place & -place;
    const children: number[] = [];
    for (let step = span >> 1; step > 0; step >>= 1) if (place + step < size) children.push((rank + step) % size);
    if (rank === root) {
      yield* round.send(children, () => Array<Encoded>(children.length).fill(encode(value)));
      return value;
    }
    const [message] = yield* round.receive([(rank - span + size) % size], children);
    yield* round.send(children, () => children.map(() => message.data));
    return decode(message);
  }

  private *gatherSteps(round: Round, value: unknown, root: number): Steps<unknown[] | undefined> {
    if (this.group.rank !== root) {
      yield* round.send([root], () => [encode(value)]);
      return undefined;
    }
    const messages = yield* round.receive(this.otherRanks());
    return messages.map(decode).toSpliced(root, 0, value);
  }

  private *scatterSteps(round: Round, values: unknown, root: number): Steps<unknown> {
    const { rank, size } = this.group;
    if (rank !== root) return decode((yield* round.receive([root]))[0]);
    const others = this.otherRanks();
    yield* round.send(others, () => {
      if (!Array.isArray(values) || values.length !== size)
        throw invalidArgument('values', `an array of ${size} items, one for each rank`, values);
      return others.map((other) => encode(values[other], `\`values[${other}]\``));
    });
    return (values as unknown[])[root];
  }

  private otherRanks(): number[] {
    const { rank, size } = this.group;
    return Array.from({ length: size - 1 }, (_, index) => (index < rank ? index : index + 1));
  }

  private newRound(maxBytes: number): Round {
    const tag = this.nextTag;
    this.nextTag = (tag + 1) & MAX_TAG;
    return new Round(this.mailbox, this.group.rank, tag, maxBytes);
  }
}

/** One call's messages. A rank that cannot send what another waits for sends its failure instead. */
class Round {
  constructor(
    private readonly mailbox: Mailbox,
    private readonly rank: number,
    private readonly tag: number,
    private readonly maxBytes: number,
  ) {}

  *send(ranks: number[], encodeAll: () => Encoded[]): Steps<void> {
    let messages: Encoded[];
    try {
      messages = encodeAll();
    } catch (error) {
      this.tell(ranks, error as RankwireError);
      throw error;
    }
    const sends = ranks.map((to, index) => this.mailbox.send(to, this.tag, messages[index]));
    yield* waitForAll(sends, (index, reason) => this.tell([ranks[index]], reason));
  }

  /** `dependents` wait for this rank to pass on what it receives. */
  *receive(ranks: number[], dependents: number[] = []): Steps<Message[]> {
    const { mailbox, tag } = this;
    const receives = ranks.map((from) => mailbox.context.receiveMessage(from, tag, this.maxBytes));
    try {
      yield* waitForAll(receives, (index) => mailbox.discard(ranks[index], tag));
      const messages = receives.map(({ result }) => result);
      const failure = messages.find(isFailure);
      if (failure) throw decodeFailure(failure);
      return messages;
    } catch (error) {
      this.tell(dependents, error as RankwireError);
      throw error;
    }
  }

  private tell(ranks: number[], { code, message }: RankwireError): void {
    const sharedCode = SHARED_CODES.includes(code) ? code : 'ABORTED';
    const failure = encodeFailure(new RankwireError(sharedCode, `rank ${this.rank} left the collective: ${message}`));
    for (const to of ranks) this.mailbox.send(to, this.tag, failure);
  }
}

/** Throws the first failure, but only once nothing is under way. */
function* waitForAll(
  operations: Operation<unknown>[],
  onCancelled: (index: number, reason: RankwireError) => void,
): Steps<void> {
  let failure: RankwireError | null = null;
  for (const [index, operation] of operations.entries()) {
    try {
      yield* waitFor(operation);
    } catch (thrown) {
      const error = thrown as RankwireError;
      if (error.code === 'TIMEOUT' || error.code === 'ABORTED') onCancelled(index, error);
      failure ??= error;
    }
  }
  if (failure) throw failure;
}
