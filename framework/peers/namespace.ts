import { checkTimeout } from '../arguments';
import type { Group, Namespace } from '../contracts/peers';
import type { HandedStream } from '../contracts/sockets';
import { SELF } from '../contracts/transport';
import { isShortage, RankwireError } from '../errors';
import { printWarning } from '../logger';
import { NameSet } from '../name-set';
import { Condition } from '../progress/condition';
import { RESOLVED } from '../progress/event-loop';
import { PROGRESS } from '../progress/progress';
import type { Registry } from '../registry/registry';
import { chooseRoute, offerOf, type AddressRecord, type Route } from './address';
import { Greetings } from './greetings';
import { SparseGroup } from './group';
import type { ManagedPeer } from './peer';
import { PEERS, type PeerTable } from './peer-table';
import type { Transports } from './transports';

export interface Roster {
  readonly rank: number;
  readonly size: number;
  /** Known to the members alone. */
  readonly secret: string;
  addressOf(rank: number): AddressRecord;
  labelOf(rank: number): string;
  readonly isConnection?: boolean;
  /** For a connection that goes on over the socket of its handshake. */
  readonly socket?: HandedStream;
  hostOf?(rank: number): string | undefined;
}

const DEFAULT_CLOSE_TIMEOUT_MS = 10_000;

export function checkCloseTimeout(timeout: unknown = DEFAULT_CLOSE_TIMEOUT_MS): number {
  return checkTimeout(timeout);
}

function freeState(state: unknown): void {
  (state as { free?(): void } | undefined)?.free?.();
}

/** This runtime's place in a namespace. Each other member becomes a peer when either side first needs the other. */
export class Membership implements Namespace {
  closed = false;
  endedBy: RankwireError | null = null;
  readonly mayNeedEventLoop: boolean;
  readonly isConnection: boolean;
  readonly cleanups = new Set<() => void>();
  /** All of its ranks. */
  readonly group: Group;
  private readonly states = new Map<object, Map<string, unknown>>();
  private readonly hosts: string[] = [];
  private readonly freed = new NameSet();
  private readonly members: ReadonlyMap<number, ManagedPeer>;
  private readonly peers: PeerTable;
  private readonly greetings: Greetings;

  constructor(
    private readonly registry: Registry,
    private readonly transports: Transports,
    private readonly roster: Roster,
  ) {
    this.peers = registry.resolve(PEERS);
    this.members = this.peers.of(this);
    this.mayNeedEventLoop = transports.open.some(({ attributes }) => attributes.capabilities.includes('eventLoop'));
    this.isConnection = roster.isConnection ?? false;
    this.group = new SparseGroup(
      '',
      roster.rank,
      roster.size,
      this,
      (rank) => this.peerAt(rank),
      (rank) => (this.members.get(rank) ?? this.routeTo(rank, roster.labelOf(rank))).transport,
    );
    this.greetings = new Greetings(roster.secret, roster.rank, roster.size);
    this.transports.authenticators.add(this.admit);
  }

  hostOf(rank: number): string {
    this.hosts[rank] ??= this.roster.hostOf?.(rank) ?? String(rank);
    return this.hosts[rank];
  }

  checkOpen(): void {
    if (this.closed) throw new RankwireError('CLOSED', 'the communicator is closed');
  }

  checkConnected(): void {
    this.checkOpen();
    if (this.endedBy) throw this.endedBy;
  }

  stateOf<T>(owner: object, name: string, create: () => T): T {
    if (!this.states.has(owner)) this.states.set(owner, new Map());
    const states = this.states.get(owner)!;
    if (states.has(name)) return states.get(name) as T;
    const state = create();
    if (this.freed.has(name)) freeState(state);
    else states.set(name, state);
    return state;
  }

  free(name: string): void {
    this.freed.add(name);
    for (const states of this.states.values()) {
      const state = states.get(name);
      states.delete(name);
      freeState(state);
    }
  }

  /** Refuses new calls, lets what was sent drain for up to `timeout`, then fails the rest with `CLOSED`. */
  async close(timeout: number): Promise<void> {
    const progress = this.registry.resolve(PROGRESS);
    this.closed = true;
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
    this.closed = true;
    this.disband(error);
    this.cleanUp();
  }

  /** Ends every peer with `error`, and admits no more. Messages that have arrived stay receivable. */
  disband(error: RankwireError): void {
    this.endedBy ??= error;
    this.transports.authenticators.delete(this.admit);
    for (const peer of this.members.values()) peer.end(error);
    // This may be running inside progress, which cannot be entered again.
    void RESOLVED.then(() => this.cleanUp());
  }

  /** `listener` runs once the member's operations have failed, or at once if it is lost already. */
  whenLost(rank: number, listener: (error: RankwireError) => void): void {
    const peer = this.peerAt(rank);
    if (peer.lost) listener(peer.lost);
    else peer.afterLoss = listener;
  }

  private cleanUp(): void {
    const { cleanups } = this;
    const progress = this.registry.resolve(PROGRESS);
    progress.poll();
    progress.attend();
    for (const cleanup of cleanups) cleanup();
    cleanups.clear();
  }

  private peerAt(rank: number): ManagedPeer {
    const peer = this.members.get(rank);
    if (peer) return peer;
    if (this.endedBy) throw this.endedBy;
    const label = this.roster.labelOf(rank);
    const { transport, offer } = this.routeTo(rank, label);
    const { address, maxFragment } = offer;
    const greeting = this.greetings.to(rank);
    const socket = rank === this.roster.rank ? undefined : this.roster.socket;
    return this.peers.connect(rank, { label, greeting, address, maxFragment, namespace: this }, transport, socket);
  }

  private routeTo(rank: number, label: string): Route {
    if (rank === this.roster.rank) {
      const transport = this.transports.open.find(({ name }) => name === SELF)!;
      return { transport, offer: offerOf(transport) };
    }
    const [mine, theirs] = [this.roster.addressOf(this.roster.rank), this.roster.addressOf(rank)];
    return chooseRoute(this.transports, mine, theirs, label);
  }

  private readonly admit = (greeting: string): ManagedPeer | null => {
    const rank = this.greetings.senderOf(greeting);
    if (rank === null) return null;
    try {
      const peer = this.peerAt(rank);
      return peer.lost ? null : peer;
    } catch (thrown) {
      if (isShortage(thrown)) throw thrown;
      // The other side meets the same refusal, and is told why.
      return null;
    }
  };
}
