import { createHash } from 'node:crypto';
import { RankwireError } from '../errors';
import type { OpenTransport } from './open-transport';
import type { Peer } from './peer';

/** A name travels in one fragment, so a longer one gives way to its digest. */
const MAX_NAME_LENGTH = 256;

/** An ordered set of peers, which are looked up only when first used. */
export class Group {
  private blockable = false;

  constructor(
    /** The same on every member, and different for every group that must not share messages with this one. */
    readonly name: string,
    readonly rank: number,
    readonly size: number,
    /** Throws `UNREACHABLE` if the rank has no transport in common with this one, or a passing `RESOURCE_EXHAUSTED`. */
    readonly peerAt: (rank: number) => Peer,
    /** What the group shares with its relatives: a job, or one connection. */
    readonly scope: GroupScope,
    /** The transport of `peerAt(rank)`, without connecting to it. */
    readonly transportAt = (rank: number): OpenTransport => peerAt(rank).transport,
  ) {}

  /** `suffix` must identify the subgroup among all of this group's. */
  subgroup(suffix: string, rank: number, size: number, rankInParent: (rank: number) => number): Group {
    const path = `${this.name}/${suffix}`;
    const name = path.length > MAX_NAME_LENGTH ? createHash('sha256').update(path).digest('hex') : path;
    const peerAt = (member: number) => this.peerAt(rankInParent(member));
    return new Group(name, rank, size, peerAt, this.scope, (member) => this.transportAt(rankInParent(member)));
  }

  /** The same members under another name, and so with messages and collectives of their own. */
  twin(suffix: string): Group {
    return this.subgroup(suffix, this.rank, this.size, (rank) => rank);
  }

  /** Throws if a Sync call could wait for a member that only the event loop can reach. */
  checkBlockable(): void {
    if (this.blockable) return;
    if (this.scope.mayNeedEventLoop) for (let rank = 0; rank < this.size; rank++) this.peerAt(rank).checkBlockable();
    this.blockable = true;
  }
}

export class GroupScope {
  /** Set when the runtime or the connection has closed. */
  closed = false;
  /** Why all of its peers have ended, once they have. A connection's do when the other side is lost. */
  endedBy: RankwireError | null = null;
  /** Each runs once all of the scope's peers have ended, and before their transports close. */
  readonly cleanups = new Set<() => void>();
  private readonly states = new Map<object, Map<string, unknown>>();

  constructor(readonly mayNeedEventLoop: boolean) {}

  checkOpen(): void {
    if (this.closed) throw new RankwireError('CLOSED', 'the communicator is closed');
  }

  /** For what has no use without peers, unlike a receive, which can still take a message that has arrived. */
  checkConnected(): void {
    this.checkOpen();
    if (this.endedBy) throw this.endedBy;
  }

  /** State that `owner` keeps for a group's name. It outlives any one `Group`, and goes with the scope. */
  stateOf<T>(owner: object, name: string, create: () => T): T {
    let states = this.states.get(owner);
    if (!states) this.states.set(owner, (states = new Map()));
    if (!states.has(name)) states.set(name, create());
    return states.get(name) as T;
  }
}
