import type { ComponentContext } from '../../framework/contracts/component';
import type { TransportHost, TransportModule, TransportPeer } from '../../framework/contracts/transport';
import type { Counter } from '../../framework/counters';
import { Epoll } from '../../framework/platform/epoll';
import { describeUserRealm } from '../../framework/platform/realm';
import { ShmAcceptor, type Retrying } from './acceptor';
import { whyUnreachable, type ShmAddress } from './address';
import { ShmEndpoint, type ShmShared } from './endpoint';
import { locateMemoryFile } from '../../framework/platform/memory-file';
import { Keys } from './keys';
import { PeerHeaps } from './peer-heaps';
import { Poller } from './poller';

/** Calls and hang-ups come by descriptor, and a look at those costs a system call. */
const POLLS_PER_SYSTEM_CALL = 4096;
const MOST_POLLS_DEFERRED = 16;
const RECONNECT_MS = 2;
/** A get holds the thread while it copies, and this much takes under a millisecond. */
const GET_LIMIT = 4 * 2 ** 20;

export interface ShmSettings {
  readonly eagerLimit: number;
  readonly eagerLimitUnderPressure: number;
  readonly maxFragment: number;
  readonly rdmaMinimum: number;
  readonly dataBytes: number;
  readonly crossMemoryMinimum: number;
}

export class ShmModule implements TransportModule<ShmAddress>, ShmShared {
  readonly attributes;
  readonly address: ShmAddress;
  readonly registrar = new Keys();
  readonly epoll = new Epoll();
  readonly descriptors = [this.epoll.fd];
  readonly poller = new Poller();
  readonly heaps: PeerHeaps;
  readonly dataBytes: number;
  readonly crossMemoryMinimum: number;
  readonly jointCopies: Counter;
  readonly endpoints = new Map<TransportPeer, ShmEndpoint>();
  readonly blocked = new Set<ShmEndpoint>();
  readonly connecting = new Set<Retrying>();
  private readonly acceptor: ShmAcceptor;
  private pollsUntilSystemCall = 1;

  constructor(
    { dataBytes, crossMemoryMinimum, ...limits }: ShmSettings,
    host: TransportHost,
    readonly ownHeap: number,
    { log, counters }: Pick<ComponentContext<unknown>, 'log' | 'counters'>,
  ) {
    this.jointCopies = counters.counter('joint_copies');
    this.attributes = { ...limits, getLimit: GET_LIMIT, capabilities: ['put', 'get', 'map'] as const };
    this.crossMemoryMinimum = crossMemoryMinimum;
    this.dataBytes = dataBytes;
    this.heaps = new PeerHeaps(host);
    try {
      const [realm, heap] = [describeUserRealm(), locateMemoryFile(ownHeap)];
      this.acceptor = new ShmAcceptor(this, host, log);
      this.address = { realm, socket: this.acceptor.name, heap };
    } catch (error) {
      this.epoll.close();
      throw error;
    }
  }

  whyUnreachable(address: ShmAddress): string | null {
    return whyUnreachable(this.address, address);
  }

  addPeer(peer: TransportPeer<ShmAddress>): ShmEndpoint {
    const endpoint = new ShmEndpoint(peer, this);
    if (!endpoint.connect()) this.connecting.add(endpoint);
    this.endpoints.set(peer, endpoint);
    this.onReadable();
    return endpoint;
  }

  acceptCallers(): boolean {
    return this.acceptor.acceptCallers();
  }

  progress(): number {
    'no inline';
    const events = this.poller.poll();
    // After a wake-up the message comes first, and the system calls that clear the wake-up later.
    const isDue = --this.pollsUntilSystemCall <= (events > 0 ? -MOST_POLLS_DEFERRED : 0);
    return isDue ? events + this.pollDescriptors() : events;
  }

  onReadable(): void {
    this.pollsUntilSystemCall = 1;
  }

  prepareToSleep(): number {
    for (const endpoint of this.blocked) endpoint.requestRoom();
    this.blocked.clear();
    const sleepMs = this.poller.prepareToSleep();
    if (this.connecting.size === 0) return sleepMs;
    this.onReadable();
    return Math.min(sleepMs, RECONNECT_MS);
  }

  close(): void {
    for (const endpoint of this.endpoints.values()) endpoint.close();
    this.acceptor.close();
    this.epoll.close();
  }

  private pollDescriptors(): number {
    'no inline';
    this.pollsUntilSystemCall = POLLS_PER_SYSTEM_CALL;
    this.poller.coolIdle();
    if (this.connecting.size > 0) for (const waiting of [...this.connecting]) waiting.retry();
    const ready = this.epoll.dispatch();
    // One wake-up is no event in itself. Of several, more may be waiting.
    return this.poller.poll() + (ready > 1 ? 1 : 0);
  }
}
