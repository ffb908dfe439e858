import { createHmac, timingSafeEqual } from 'node:crypto';
import { checkTimeout } from '../arguments';
import { isShortage, RankwireError } from '../errors';
import { printWarning } from '../logger';
import { Condition } from '../progress/condition';
import { RESOLVED } from '../progress/event-loop';
import { PROGRESS } from '../progress/progress';
import type { Registry } from '../registry/registry';
import { chooseRoute, offerOf, type Card, type Route } from './card';
import { Group, GroupScope } from './group';
import type { Peer } from './peer';
import { PEERS, type PeerTable } from './peer-table';
import { SELF, type Transports } from './transports';

export interface Roster {
  readonly rank: number;
  readonly size: number;
  /** Known to the members alone. */
  readonly secret: string;
  cardOf(rank: number): Card;
  labelOf(rank: number): string;
}

const DEFAULT_CLOSE_TIMEOUT_MS = 10_000;

export function checkCloseTimeout(timeout: unknown = DEFAULT_CLOSE_TIMEOUT_MS): number {
  return checkTimeout(timeout);
}

/** The members of one job or one connection. Each becomes a peer when either side first needs the other. */
export class Team {
  readonly group: Group;
  private readonly members = new Map<number, Peer>();
  private readonly peers: PeerTable;
  /** Starts every greeting meant for this member, so that a runtime with many teams checks one proof at most. */
  private readonly doorSign: string;

  constructor(
    private readonly registry: Registry,
    private readonly transports: Transports,
    private readonly roster: Roster,
  ) {
    this.peers = registry.resolve(PEERS);
    const mayNeedEventLoop = transports.open.some(({ attributes }) => attributes.capabilities.includes('eventLoop'));
    this.group = new Group(
      '',
      roster.rank,
      roster.size,
      (rank) => this.peerAt(rank),
      new GroupScope(mayNeedEventLoop),
      (rank) => (this.members.get(rank) ?? this.routeTo(rank, roster.labelOf(rank))).transport,
    );
    this.doorSign = this.doorSignOf(roster.rank);
    this.transports.doorkeepers.add(this.admit);
  }

  /** Refuses new calls, lets what was sent drain for up to `timeout`, then fails the rest with `CLOSED`. */
  async close(timeout: number): Promise<void> {
    const progress = this.registry.resolve(PROGRESS);
    this.group.scope.closed = true;
    for (const peer of this.members.values()) this.peers.announceClosing(peer);
    const undrained = () =>
      [...this.members.values()].filter((peer) => !peer.lost && (peer.underWay || !peer.isFlushed));
    await progress
      .promise(new Condition('close', () => undrained().length === 0, progress), timeout, undefined)
      .catch(() => {
        const labels = undrained().map(({ label }) => label);
        printWarning(`close gave up after ${timeout} ms on what was still being sent to ${labels.join(', ')}`);
      });
    this.abandon(new RankwireError('CLOSED', 'the communicator was closed before the operation could finish'));
  }

  /** Closes at once. */
  abandon(error: RankwireError): void {
    this.group.scope.closed = true;
    this.disband(error);
    this.cleanUp();
  }

  /** Ends every peer with `error`, and admits no more. Messages that have arrived stay receivable. */
  disband(error: RankwireError): void {
    this.group.scope.endedBy ??= error;
    this.transports.doorkeepers.delete(this.admit);
    for (const peer of this.members.values()) peer.end(error);
    // This may be running inside progress, which cannot be entered again.
    void RESOLVED.then(() => this.cleanUp());
  }

  get isDisbanded(): boolean {
    return this.group.scope.endedBy !== null;
  }

  /** `listener` runs once the member's operations have failed, or at once if it is lost already. */
  whenLost(rank: number, listener: (error: RankwireError) => void): void {
    const peer = this.peerAt(rank);
    if (peer.lost) listener(peer.lost);
    else peer.afterLoss = listener;
  }

  private cleanUp(): void {
    const { cleanups } = this.group.scope;
    const progress = this.registry.resolve(PROGRESS);
    progress.poll();
    progress.attend();
    for (const cleanup of cleanups) cleanup();
    cleanups.clear();
  }

  private peerAt(rank: number): Peer {
    let peer = this.members.get(rank);
    if (peer) return peer;
    if (this.group.scope.endedBy) throw this.group.scope.endedBy;
    const label = this.roster.labelOf(rank);
    const { transport, offer } = this.routeTo(rank, label);
    const { address, maxFragment } = offer;
    const greeting = this.greeting(this.roster.rank, rank);
    peer = this.peers.add({ label, greeting, address, maxFragment, scope: this.group.scope }, transport);
    // Nothing has passed between the two, so the next use can start afresh.
    if (isShortage(peer.lost)) {
      const message = `transport ${transport.name} cannot connect to ${label} for now: ${peer.lost.message}`;
      throw new RankwireError('RESOURCE_EXHAUSTED', message, { cause: peer.lost });
    }
    this.members.set(rank, peer);
    return peer;
  }

  private routeTo(rank: number, label: string): Route {
    if (rank === this.roster.rank) {
      const transport = this.transports.open.find(({ name }) => name === SELF)!;
      return { transport, offer: offerOf(transport) };
    }
    const [mine, theirs] = [this.roster.cardOf(this.roster.rank), this.roster.cardOf(rank)];
    return chooseRoute(this.transports, mine, theirs, label);
  }

  private readonly admit = (greeting: string): Peer | null => {
    if (typeof greeting !== 'string' || !greeting.startsWith(this.doorSign)) return null;
    const rank = parseInt(greeting.slice(this.doorSign.length));
    if (!(rank >= 0 && rank < this.roster.size)) return null;
    const [given, expected] = [Buffer.from(greeting), Buffer.from(this.greeting(rank, this.roster.rank))];
    if (given.length !== expected.length || !timingSafeEqual(given, expected)) return null;
    try {
      const peer = this.peerAt(rank);
      return peer.lost ? null : peer;
    } catch (thrown) {
      if (isShortage(thrown)) throw thrown;
      // The other side meets the same refusal, and is told why.
      return null;
    }
  };

  private greeting(from: number, to: number): string {
    return `${this.doorSignOf(to)}${from}:${this.sign(`${from}>${to}`)}`;
  }

  private doorSignOf(rank: number): string {
    return `${this.sign(`door ${rank}`).slice(0, 16)}:`;
  }

  private sign(text: string): string {
    return createHmac('sha256', this.roster.secret).update(text).digest('base64url');
  }
}
