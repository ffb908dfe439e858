import { param } from '../../config';
import type { RankwireError } from '../errors';
import { defineFramework, type Module } from './component';
import type { ElementType, MemoryRegion, TypedArray } from './memory';
import type { MrCache, Registrar } from './mrcache';
import type { ProgressSource } from './progress';
import type { HandedStream } from './sockets';

/** Every fragment has a header of four 32-bit words, which the transport carries without reading. */
export const HEADER_WORDS = 4;
export const HEADER_BYTES = 16;
/** The first header word of a fragment that is a whole message. */
export const SHORT_MESSAGE = 0;
/** The least `maxFragment` that a transport may have. */
export const MIN_FRAGMENT = 512;
export const MAX_KEY_BYTES = 256;
/** The transport by which a runtime reaches itself. */
export const SELF = 'self';

/** Sizes are in bytes and exclude the header. */
export interface TransportAttributes {
  /** The most that one `send` carries. Between two peers, the smaller of their values holds. */
  readonly maxFragment: number;
  /** A message up to this size, at most `maxFragment`, is sent without waiting for its receive. */
  readonly eagerLimit: number;
  /** Takes the place of `eagerLimit` while the peer's unreceived messages fill half of their limit. At most that. */
  readonly eagerLimitUnderPressure?: number;
  /** From this size on, the receiver gets a message by RDMA. */
  readonly rdmaMinimum: number;
  /** The largest single put and get. */
  readonly putLimit: number;
  readonly getLimit: number;
  /** A power of two that both addresses and the length must be multiples of. */
  readonly putAlignment: number;
  readonly getAlignment: number;
  /** The local buffer is registered only when the size is above the threshold. Infinity: never. */
  readonly putLocalRegistrationThreshold: number;
  readonly getLocalRegistrationThreshold: number;
  /** A key reaches whole blocks of this size, such as pages. */
  readonly registrationGranularity: number;
  readonly capabilities: readonly Capability[];
}

/**
 * `map`: remote regions are mapped here, so the CPU's own copies and atomics reach them. `device`: device memory can be
 * registered. `eventLoop`: the transport moves nothing while the thread is blocked, so Sync calls over it throw.
 */
export type Capability = 'put' | 'get' | 'atomic32' | 'atomic64' | 'map' | 'device' | 'eventLoop';

export interface Registration {
  /** All that a peer's `attach` needs, in at most `MAX_KEY_BYTES`. */
  readonly key: Uint8Array;
}

export interface TransportRegistrar<R extends Registration = Registration> extends Registrar<R> {
  /** False for memory that can never be registered with this access. The shared code then copies. */
  accepts?(region: MemoryRegion, access: number): boolean;
  /** Registering costs nothing, so no cache is put in front of it. */
  readonly costless?: boolean;
}

/** A peer's registered memory, as its transport addresses it. */
export interface RemoteRegion {
  /** With the `map` capability, for `runtime.alloc` memory: exactly the attached range. */
  readonly mapped?: Uint8Array;
  /** Asked after a copy: a mapping outlives its owner's `close`, which leaves the owner free to reuse the memory. */
  ownerHasClosed?(): boolean;
}

export interface RemoteAccess {
  readonly remote: RemoteRegion;
  /** From the start of the attached range. */
  readonly remoteOffset: number;
  /** Called exactly once for an accepted request, possibly before the posting call returns. */
  complete(error: RankwireError | null): void;
}

/** A put or get of at least one byte, within the transport's limit and alignment. */
export interface Transfer extends RemoteAccess {
  readonly localAddress: number;
  /** The same memory as a view, from `localOffset` on; null for device memory. */
  readonly localBytes: Uint8Array | null;
  readonly localOffset: number;
  /** The program's buffer that the local memory is part of; null for a bounce buffer. */
  readonly localRegion: MemoryRegion | null;
  /** Null only at or below the threshold. */
  readonly registration: Registration | null;
  readonly length: number;
  /** The remote memory is a message whose sender waits for this get, so a transport may have it share the work. */
  readonly ownerWaits: boolean;
}

export type AtomicOperation = 'fetchAdd' | 'swap' | 'compareSwap';

/** Naturally aligned, with unsigned values. */
export interface AtomicRequest extends RemoteAccess {
  readonly operation: AtomicOperation;
  readonly width: 4 | 8;
  readonly operand: bigint;
  readonly expected: bigint;
  /** The transport stores the previous value here before it calls `complete`. */
  previous: bigint;
}

/** The sending half of the short way, which copies straight from a program's typed array of any type. */
export interface ShortSender {
  /**
   * Does what `Endpoint.send` does, in order with it, for the header `kind, a, b, c` and all `length` bytes of `data`.
   * What it accepts must be flushed already, since no `progress` need follow.
   * After false, or a throw with nothing sent, as when `data` is detached, the fragment comes again by `send`.
   */
  write(kind: number, a: number, b: number, c: number, data: TypedArray, type: ElementType, length: number): boolean;
}

/** The receiving half of the short way: a receive takes its message itself, in place of `TransportPeer.deliver`. */
export interface ShortReceiver {
  /** The `b` of the fragment that `read` last took. */
  readonly lastB: number;
  /** Whether a fragment is there, or comes within `spins` more looks of about a nanosecond each. */
  hasFragment(spins: number): boolean;
  /**
   * Only after `hasFragment`. Takes that fragment if its header starts `SHORT_MESSAGE, a, b`, where a `b` of -1 means any
   * that is not negative, and its data is a whole number of elements within `capacity` bytes. Returns that many bytes,
   * or else -1. It may throw, with nothing taken, if `into` is detached.
   */
  read(a: number, b: number, into: TypedArray, type: ElementType, capacity: number): number;
}

/**
 * Copies a long message straight out of its sender's ordinary memory, with nothing registered.
 * @internal
 */
export interface DirectReader {
  /** The least size of a message that is sent this way. */
  readonly minimum: number;
  /** Says that the peer may read this range, until `reclaim`. */
  lend(id: number, address: number, length: number): void;
  reclaim(id: number): void;
  /**
   * Copies at most `getLimit` bytes of what the peer has lent to `target`, an address within `into`. False if it could
   * not. After null the copy is under way: the next call must be the same, and the transport ends any sleep for it.
   */
  read(id: number, source: number, into: Uint8Array, target: number, length: number): boolean | null;
}

/**
 * The way to one peer. A posting call returns false when there is no room yet, still connecting included; it is then
 * tried again after each `progress`, and the transport must end any sleep when room appears.
 */
export interface Endpoint {
  /** Copies a fragment out. Fragments arrive whole, once and in order. May be called from within `deliver`. */
  send(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean;
  /** Each half is optional, and may come and go. Neither is for a transport on the event loop. */
  readonly shortSender?: ShortSender;
  readonly shortReceiver?: ShortReceiver;
  /** @internal */
  readonly directReader?: DirectReader;
  /** False while an accepted fragment would be lost if this process ended now. Without it, always true. */
  isFlushed?(): boolean;
  /** Opens the peer's range at its `address`, which lies within the registration that `key` is from. Throws if it cannot. */
  attach?(key: Uint8Array, address: number, length: number): RemoteRegion;
  detach?(remote: RemoteRegion): void;
  /** Completes when the peer's memory holds the data. */
  put?(transfer: Transfer): boolean;
  get?(transfer: Transfer): boolean;
  atomic?(request: AtomicRequest): boolean;
  /** Removes the peer, which sees this as our loss. Fails each open request, once its memory is no longer accessed. */
  close(): void;
}

/** A peer as its transport sees it. */
export interface TransportPeer<Address = unknown> {
  /** The peer's `TransportModule.address`. */
  readonly address: Address;
  /** For messages, such as "rank 3". */
  readonly label: string;
  /** At most 128 ASCII characters, which prove who we are to this peer alone. It passes them to `admit`. */
  readonly greeting: string;
  /** Hands over an arrived fragment, which is read before this returns. Never call it from `addPeer` or an endpoint's methods. */
  deliver(header: Int32Array, data: Uint8Array, offset: number, length: number): void;
  /**
   * Where the `length` bytes of the next fragment to be delivered would be copied to, if that is known. A transport may
   * read them straight into that view, for as long as it is not detached, and then gives the same view to `deliver`.
   */
  destinationOf?(header: Int32Array, length: number): Uint8Array | null;
  /**
   * The peer is gone, and all that will ever arrive from it has been delivered. The endpoint's `close` follows. If
   * `cause` is a `RESOURCE_EXHAUSTED` error, the fault is a limit on this side, and operations fail with that code.
   */
  lose(reason: string, cause?: unknown): void;
}

export interface TransportModule<Address = unknown> extends Module, Partial<ProgressSource> {
  /** Only the first two are required: the rest default to no RDMA, no limit, no alignment and no registration. */
  readonly attributes: Pick<TransportAttributes, 'maxFragment' | 'eagerLimit'> & Partial<TransportAttributes>;
  /** What a peer needs to reach this module. It travels as JSON. */
  readonly address: Address;
  /** Needed for put, get, atomics and mapping. */
  readonly registrar?: TransportRegistrar;
  /** Why the module at `address` cannot be reached, or null if it can. Both sides must come to the same answer. */
  whyUnreachable?(address: Address): string | null;
  /**
   * Called on first use of a peer, by either side or both at once. It starts to connect without blocking, and from then
   * on watches for the peer's loss. A connection that cannot be made is a loss too. If it throws `RESOURCE_EXHAUSTED`,
   * having sent nothing, only that use fails, and the next calls it again.
   */
  addPeer(peer: TransportPeer<Address>): Endpoint;
  /** @internal Takes the place of `addPeer` for a connection, whose data then goes over the socket of its handshake. */
  addPeerOn?(peer: TransportPeer<Address>, socket: HandedStream): Endpoint;
}

export interface TransportHost {
  readonly job: { readonly rank: number; readonly size: number; readonly singleHost: boolean };
  /**
   * The module is wanted only for connections to other hosts, which can use the socket that they have. One that would do
   * no better than TCP should throw `UNAVAILABLE`, and so open no ports. It is asked again without this
   * if a peer cannot use that socket.
   */
  readonly hasOwnSocket?: boolean;
  /**
   * Names the peer that presents `greeting`, after calling `addPeer` if it is new. Null for a stranger or a lost peer,
   * and also, after a call of `onShortage`, if `addPeer` ran short of something: that greeting can be presented again.
   */
  admit(greeting: string, onShortage?: (error: RankwireError) => void): TransportPeer | null;
  /** For a transport on the event loop: there is room to send again. */
  wake(): void;
  /**
   * Asked from within `send`. True when nobody can see that send settle before the microtasks queued now have run, so
   * that it may wait in one of them for others to share its packet. Never true in a Sync call.
   */
  mayBatch(): boolean;
  /** A further cache of the kind configured for this transport, for entries that pin no memory. */
  createCache<R>(registrar: Registrar<R>): MrCache<R>;
}

const threshold = (operation: string) =>
  param.size({
    default: null,
    level: 'tuner',
    help: `A ${operation} up to this size does not register its local buffer. It can only be lowered from the device's value.`,
  });

const TRANSPORT_COMPONENT_PARAMS = {
  mrcache: param.string({ default: null, help: "This transport's MR cache, in place of `mrcache`." }),
  putLocalRegistrationThreshold: threshold('put'),
  getLocalRegistrationThreshold: threshold('get'),
};

export const TRANSPORT_FRAMEWORK = defineFramework<TransportModule, TransportHost>({
  name: 'transport',
  description: 'Moves fragments, and optionally does RDMA, between two processes',
  aliases: ['btl'],
  componentParams: TRANSPORT_COMPONENT_PARAMS,
});
