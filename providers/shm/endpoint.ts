import { fstatSync } from 'node:fs';
import type { Endpoint, Transfer, TransportPeer } from '../../framework/contracts/transport';
import type { Counter } from '../../framework/counters';
import { isShortage, messageOf, RankwireError } from '../../framework/errors';
import { copyBytes } from '../../framework/memory/bytes';
import { BYTE } from '../../framework/memory/elements';
import { READABLE, type Epoll } from '../../framework/platform/epoll';
import { libc } from '../../framework/platform/libc';
import { createMemoryFile, mapShared, unmap, type Mapping } from '../../framework/platform/mapping';
import { clock } from '../../framework/progress/event-loop';
import { SHORTAGE_TIMEOUT_MS, type Retrying } from './acceptor';
import type { ShmAddress } from './address';
import { CrossMemory } from './cross-memory';
import { HEAP_OFFSET, JointCopy } from './joint-copy';
import type { Keys } from './keys';
import { MappedGet } from './mapped-get';
import type { PeerHeaps } from './peer-heaps';
import { PeerMemory, type ShmRegion } from './peer-memory';
import { PeerProcess } from './peer-process';
import type { Poller } from './poller';
import { ringBytes, RingReader, RingWriter } from './ring';
import { clearDoorbell, connectTo, createSocket, isSameUser, ringDoorbell, sendDescriptors } from './unix-socket';

/** What the endpoints of one module share. */
export interface ShmShared {
  readonly epoll: Epoll;
  readonly poller: Poller;
  readonly heaps: PeerHeaps;
  readonly registrar: Keys;
  readonly jointCopies: Counter;
  readonly ownHeap: number;
  readonly dataBytes: number;
  readonly crossMemoryMinimum: number;
  readonly endpoints: Map<TransportPeer, ShmEndpoint>;
  /** Endpoints on which a send has found no room since the last sleep. */
  readonly blocked: Set<ShmEndpoint>;
  /** Endpoints whose first attempt to connect did not succeed, and whatever waits for a shortage to end. */
  readonly connecting: Set<Retrying>;
  /** False if a shortage leaves callers waiting. */
  acceptCallers(): boolean;
}

/**
 * Each side makes the ring that it writes, and passes it, with its heap, over a socket that it connects. So neither
 * waits for the other, and what was sent outlives its sender. A hang-up of either socket is the peer's loss.
 */
export class ShmEndpoint implements Endpoint {
  isAnswered = false;
  /** The ring that this side writes once it has connected, and the one that it reads once the peer has. */
  shortSender: RingWriter | undefined = undefined;
  shortReceiver: RingReader | undefined = undefined;
  directReader: CrossMemory | undefined = undefined;
  private peerMemory: PeerMemory | null = null;
  private peerProcess: PeerProcess | null = null;
  private jointCopy: JointCopy | null = null;
  private mappedGet: MappedGet | null = null;
  private full = false;
  private lossReason: string | null = null;
  private shortSince: number | null = null;
  private readonly sockets: number[] = [];
  private readonly mappings: Mapping[] = [];

  constructor(
    private readonly peer: TransportPeer<ShmAddress>,
    private readonly shared: ShmShared,
  ) {}

  /** False if `retry` has to follow. In a shortage it throws, having kept nothing. */
  connect(): boolean {
    const { shared, peer } = this;
    const temporary: number[] = [];
    try {
      const socket = createSocket();
      temporary.push(socket);
      const size = ringBytes(shared.dataBytes);
      const file = createMemoryFile('rankwire-ring', size);
      temporary.push(file);
      let failure = connectTo(socket, peer.address.socket);
      if (failure === null && !isSameUser(socket)) failure = 'another user listens in its place';
      if (failure === null) {
        const writer = new RingWriter(this.map(file, size), () => ringDoorbell(socket));
        failure = sendDescriptors(socket, { text: peer.greeting, fds: [file, shared.ownHeap] });
        if (failure === null) this.shortSender = writer;
        else unmap(this.mappings.pop()!);
      }
      // The peer's backlog is full, or too many descriptors are in flight to busy peers.
      if (failure === 'EAGAIN' || failure === 'ETOOMANYREFS') return false;
      if (failure === null) {
        this.watch(temporary.shift()!);
        this.jointCopy = new JointCopy(this.shortSender!, shared.jointCopies);
        this.mappedGet = new MappedGet(this.jointCopy, this.peerMemory!, shared.registrar);
        this.directReader = new CrossMemory(
          shared.crossMemoryMinimum,
          this.peerProcess!,
          this.jointCopy,
          this.peerHasClosed,
        );
      } else this.lossReason = `it has ended or closed (${failure})`;
    } catch (thrown) {
      if (isShortage(thrown) && this.shortSender === undefined) throw thrown;
      this.lossReason = `cannot connect: ${messageOf(thrown)}`;
    } finally {
      for (const fd of temporary) libc.close(fd);
    }
    return this.lossReason === null;
  }

  /** Takes over the peer's socket and the descriptors that came over it, unless it throws for a shortage. */
  answer(socket: number, [ringFile, heapFile]: readonly number[]): void {
    try {
      this.shortReceiver = new RingReader(
        this.map(ringFile, fstatSync(ringFile).size),
        this.peer,
        () => ringDoorbell(socket),
        this.onNote,
      );
      this.shared.poller.heat(this.shortReceiver);
    } catch (thrown) {
      if (isShortage(thrown)) throw thrown;
      this.peer.lose(`cannot map its ring: ${messageOf(thrown)}`);
    }
    libc.close(ringFile);
    this.watch(socket);
    this.isAnswered = true;
    this.peerMemory!.adoptHeap(heapFile);
  }

  /** Called outside any delivery: goes on connecting, or reports that connecting has failed. */
  retry(): void {
    try {
      if (this.lossReason === null && !this.connect() && this.lossReason === null) return;
    } catch (shortage) {
      if (clock() - (this.shortSince ??= clock()) < SHORTAGE_TIMEOUT_MS) return;
      this.peer.lose('cannot connect', shortage);
    }
    this.shared.connecting.delete(this);
    if (this.lossReason !== null) this.hangUp(this.lossReason);
  }

  send(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean {
    if (this.shortSender === undefined) return false;
    const bytes = length === data.length ? data : new Uint8Array(data.buffer, data.byteOffset + offset, length);
    if (this.shortSender.write(header[0], header[1], header[2], header[3], bytes, BYTE, length)) return true;
    if (!this.full) this.shared.blocked.add(this);
    this.full = true;
    return false;
  }

  requestRoom(): void {
    this.full = false;
    this.shortSender?.requestWakeUp();
  }

  attach(key: Uint8Array, address: number, length: number): ShmRegion {
    // A key can come by way of a third rank, before this peer's own call has been taken.
    if (!this.isAnswered) this.shared.acceptCallers();
    // Either socket has shown that the peer is our user's.
    if (this.peerMemory === null) throw new RankwireError('UNREACHABLE', 'it is not connected');
    return this.peerMemory.attach(key, address, length);
  }

  detach(remote: ShmRegion): void {
    this.peerMemory!.detach(remote);
  }

  put(transfer: Transfer): boolean {
    const { remote, remoteOffset, localBytes, localOffset, length } = transfer;
    copyBytes(remote.mapped!, remoteOffset, localBytes!, localOffset, length);
    transfer.complete(null);
    return true;
  }

  get(transfer: Transfer): boolean {
    return this.mappedGet !== null && this.mappedGet.get(transfer);
  }

  close(): void {
    const { shared } = this;
    shared.endpoints.delete(this.peer);
    shared.blocked.delete(this);
    shared.connecting.delete(this);
    if (this.shortReceiver) shared.poller.remove(this.shortReceiver);
    this.jointCopy?.close(this.peerProcess!);
    this.mappedGet?.close();
    this.peerMemory?.close();
    this.shortSender?.close();
    this.jointCopy = this.mappedGet = null;
    this.shortSender = this.shortReceiver = this.directReader = undefined;
    for (const mapping of this.mappings.splice(0)) unmap(mapping);
    for (const socket of this.sockets.splice(0)) {
      shared.epoll.forget(socket);
      libc.close(socket);
    }
  }

  private readonly peerHasClosed = (): boolean => this.shortReceiver?.writerHasClosed ?? false;

  private readonly onNote = (note: Float64Array): void => {
    const { claim } = this.shortReceiver!;
    if (note[HEAP_OFFSET] < 0) this.directReader?.help(note, claim);
    else this.mappedGet?.onNote(note, claim);
  };

  private map(file: number, size: number): Mapping {
    const mapping = mapShared(file, 0, size);
    this.mappings.push(mapping);
    return mapping;
  }

  private watch(socket: number): void {
    const { shared, peer } = this;
    this.peerProcess ??= new PeerProcess(socket);
    this.peerMemory ??= new PeerMemory(shared.heaps, peer.address.heap, this.peerHasClosed);
    this.sockets.push(socket);
    shared.epoll.watch(socket, READABLE, () => {
      if (!clearDoorbell(socket)) this.hangUp('it has ended or closed');
      else if (this.shortReceiver) shared.poller.heat(this.shortReceiver);
    });
  }

  private hangUp(reason: string): void {
    // What it sent may be with a caller that cannot be admitted yet.
    if (!this.shared.acceptCallers() && !this.isAnswered) {
      this.lossReason = reason;
      this.shared.connecting.add(this);
      for (const socket of this.sockets) this.shared.epoll.forget(socket);
      return;
    }
    while (this.shortReceiver?.hasFragment()) this.shortReceiver.deliver();
    this.peer.lose(reason);
  }
}
