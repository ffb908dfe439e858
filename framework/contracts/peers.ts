import type { Counter, Counters } from '../counters';
import type { RankwireError } from '../errors';
import type { MrCache } from './mrcache';
import type { Endpoint, Registration, TransportAttributes, TransportModule } from './transport';

/** The first header word of a fragment. Each protocol numbers its kinds from its own base. */
export const FragmentKinds = { messaging: 0, collectives: 13, onesided: 16, rma: 31, end: 32 } as const;

/** A transport's module, with everything that configuration decides about it. */
export interface OpenTransport {
  readonly name: string;
  readonly priority: number;
  readonly module: TransportModule;
  /** Complete, and with the thresholds as parameters have lowered them. */
  readonly attributes: TransportAttributes;
  /** The name of its MR cache component. */
  readonly mrcache: string;
  /** In front of `module.registrar`; null if there is none, or if it is costless. */
  readonly registrations: MrCache<Registration> | null;
  /** Adds the module to what the runtime polls, if it is not there yet. */
  startPolling(): void;
  /** The transports of higher priority that were tried, and lacked only their library. */
  passedOver(): { name: string; reason: string }[];
  /** Prefixed with `transport_<name>_`. */
  readonly counters: Counters;
}

/** One job or one connection. As in PMIx, a namespace and a rank in it name a process. */
export interface Namespace {
  /** Set when the runtime or the connection has closed. */
  readonly closed: boolean;
  /** Why all of its peers have ended, once they have. A connection's do when the other side is lost. */
  readonly endedBy: RankwireError | null;
  /** Whether some open transport moves nothing while the thread is blocked. */
  readonly mayNeedEventLoop: boolean;
  readonly isConnection: boolean;
  /** Each runs once all of its peers have ended, and before their transports close. */
  readonly cleanups: Set<() => void>;
  /** Equal for the ranks of a job that share a host. The two ends of a connection count as apart. */
  hostOf(rank: number): string;
  checkOpen(): void;
  /** For what has no use without peers, unlike a receive, which can still take a message that has arrived. */
  checkConnected(): void;
  /**
   * State that `owner` keeps for a group's name. It outlives any one `Group`, and goes with `free` or the namespace.
   * For a name that is freed already, as a late fragment may bring, it is made, freed at once and not kept.
   */
  stateOf<T>(owner: object, name: string, create: () => T): T;
  /** Drops every owner's state for the name, for good, and calls the `free` method of each that has one. */
  free(name: string): void;
}

/** Takes the short messages that a peer sends under one number. */
export interface MessageSink {
  onMessage(tag: number, data: Uint8Array, offset: number, length: number): void;
}

/** Work that is waiting for room on a peer's transport. */
export interface Outgoing {
  /** Posts what it can, a few hundred KiB at most. True when it needs no further call. */
  pump(): boolean;
}

/** Another runtime, and the one ordered stream of fragments to it that all protocols and groups share. */
export interface Peer {
  /** For messages, such as "rank 3". */
  readonly label: string;
  readonly namespace: Namespace;
  readonly transport: OpenTransport;
  readonly endpoint: Endpoint;
  /** The largest fragment that both sides accept. */
  readonly maxFragment: number;
  readonly sentFragments: Counter;
  /** Why the peer is gone: `PEER_LOST`, `RESOURCE_EXHAUSTED` for a limit on this side, or `CLOSED`. */
  readonly lost: RankwireError | null;
  /** Set when it says that it is closing, so that its loss is not taken for a death. */
  hasClosed: boolean;
  /** False while `send` has fragments queued, and once the peer is lost. */
  readonly isClear: boolean;
  /** By the numbers that the peer gave them. */
  readonly inbound: MessageSink[];
  /** Messaging's record of this peer, kept here to spare each fragment a look-up. */
  messaging: unknown;
  /** Operations under way with this peer that closing should wait for. Whoever starts one counts it. */
  underWay: number;
  /** False if there is no room now, or the peer is lost. Never overtakes what `send` has queued. */
  trySend(kind: number, a: number, b: number, c: number, data: Uint8Array, offset: number, length: number): boolean;
  /** For control fragments: queues a copy if there is no room. */
  send(kind: number, a: number, b: number, c: number, data?: Uint8Array): void;
  /** Pumps `work` after each round of progress, in turn with the others, until it is done or the peer is lost. */
  schedule(work: Outgoing): void;
  lose(reason: string, cause?: unknown): void;
  /** Throws if a Sync call could not reach it. */
  checkBlockable(): void;
}

/** Handles an arrived fragment, whose bytes are valid only during the call. Throwing drops the peer as malformed. */
export type FragmentHandler = (
  peer: Peer,
  header: Int32Array,
  data: Uint8Array,
  offset: number,
  length: number,
) => void;

/** An ordered set of a namespace's ranks. It owns no peers, and looks one up only when it is first used. */
export interface Group {
  /** The same on every member, and different for every group that must not share messages with this one. */
  readonly name: string;
  readonly rank: number;
  readonly size: number;
  readonly namespace: Namespace;
  /** Throws `UNREACHABLE` if the rank has no transport in common with this one. */
  peerAt(rank: number): Peer;
  /** The transport of `peerAt(rank)`, without connecting to it. */
  transportAt(rank: number): OpenTransport;
  /** A member's rank in the job or connection. */
  rankInNamespace(rank: number): number;
  /** `suffix` must identify the subgroup among all of this group's. */
  subgroup(suffix: string, rank: number, size: number, rankInParent: (rank: number) => number): Group;
  /** The same members under another name, and so with messages and collectives of their own. */
  twin(suffix: string): Group;
  /** Throws if a Sync call could wait for a member that only the event loop can reach. */
  checkBlockable(): void;
}
