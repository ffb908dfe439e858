import type { RankwireError } from '../errors';
import type { Token } from './component';
import type { MemoryRegion, Payload } from './memory';
import type { OpenTransport, Peer } from './peers';
import type { AtomicRequest, RemoteRegion } from './transport';

/** Local memory that a peer may access until `release`. */
export interface Exposure {
  /** For the peer's `attach`. It fits a fragment of `MIN_FRAGMENT` bytes with 64 to spare. */
  readonly descriptor: Uint8Array;
  release(): void;
}

export interface Attachment {
  readonly remote: RemoteRegion;
  /** The owner's address of the first byte, which alignment depends on. */
  readonly address: number;
  readonly length: number;
  /** Device memory that only a local device reaches, not the transport. Other transfers end with `UNAVAILABLE`. */
  readonly onDevice: boolean;
  /** So does any transfer of fewer bytes than this. */
  readonly minimum: number;
  release(): void;
}

/** Called once, possibly before the posting call returns, when the payload's memory is no longer accessed. */
export type RmaCallback = (error: RankwireError | null) => void;

export type Direction = 'put' | 'get';

/** Moves `length` bytes, at least one, between a payload from `position` on and remote memory from `offset` on. */
export interface RmaRequest {
  readonly direction: Direction;
  readonly payload: Payload;
  readonly position: number;
  readonly offset: number;
  readonly length: number;
  /** As in `Transfer`. */
  readonly ownerWaits?: boolean;
  /** Asked when its turn has come, before anything is touched. On false the request is dropped without `done`. */
  start(): boolean;
  done: RmaCallback;
}

/** The code between a protocol and a transport's put and get: thresholds, bounce buffers, the MR cache, limits, alignment. */
export interface Rma {
  /** For a payload on a device: whether `expose` would not wait. If it would, ask again after progress. */
  prepare(peer: Peer, payload: Payload): boolean;
  /** Lets `peer` get a message, through the MR cache. Null if it cannot, for any reason: the message is then copied. */
  expose(peer: Peer, payload: Payload): Exposure | null;
  /** A registration of its own, whose key reaches no other bytes and dies at `release`. Null if there can be none. */
  exposeExactly(transport: OpenTransport, region: MemoryRegion, access: number): Exposure | null;
  /** Copies what it needs of the descriptor, which is untrusted. Null if the range cannot be reached. */
  attach(peer: Peer, descriptor: Uint8Array): Attachment | null;
  /**
   * Fills the first `length` bytes of any payload, front to back, from the start of `from`; never calls `finish`.
   * `RESOURCE_EXHAUSTED` and `UNAVAILABLE` mean that copying by fragments may still work.
   */
  getMessage(peer: Peer, into: Payload, from: Attachment, length: number, done: RmaCallback): void;
  /**
   * Needs the capability, and fails as `getMessage` does. A put's remote range must be aligned for the transport; a
   * get's need only lie within the aligned part of the attachment.
   */
  transfer(peer: Peer, attachment: Attachment, request: RmaRequest): void;
  /** Waits its turn and for room, as a transfer does. `start` is as in `RmaRequest`. */
  atomic(peer: Peer, request: AtomicRequest & Pick<RmaRequest, 'start'>): void;
}

export const RMA: Token<Rma> = 'rma';
