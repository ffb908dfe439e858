import type { TransportHost, TransportModule, TransportPeer } from '../../framework/contracts/transport';
import type { Logger } from '../../framework/logger';
import { Epoll } from '../../framework/native/epoll';
import { describeUserRealm } from '../../framework/native/realm';
import { Doorway } from './doorway';
import { ShmEndpoint, type ShmAddress, type Switchboard } from './endpoint';
import { locateHeap } from './heap-location';
import { heapRegistrar, PeerHeaps } from './peer-heaps';
import { Poller } from './poller';

/** Calls and hang-ups come by descriptor, and a look at those costs a system call. */
const POLLS_PER_SYSTEM_CALL = 4096;
const RECONNECT_MS = 2;

export interface ShmSettings {
  readonly eagerLimit: number;
  readonly maxFragment: number;
  readonly rdmaMinimum: number;
  readonly dataBytes: number;
  readonly ownHeap: number;
}

export class ShmModule implements TransportModule<ShmAddress>, Switchboard {
  readonly attributes;
  readonly address: ShmAddress;
  readonly registrar = heapRegistrar;
  readonly epoll = new Epoll();
  readonly descriptors = [this.epoll.fd];
  readonly poller = new Poller();
  readonly heaps: PeerHeaps;
  readonly ownHeap: number;
  readonly dataBytes: number;
  readonly endpoints = new Map<TransportPeer, ShmEndpoint>();
  readonly blocked = new Set<ShmEndpoint>();
  readonly connecting = new Set<ShmEndpoint>();
  private readonly doorway: Doorway;
  private pollsUntilSystemCall = 1;

  constructor({ ownHeap, dataBytes, ...limits }: ShmSettings, host: TransportHost, log: Logger) {
    this.attributes = { ...limits, capabilities: ['put', 'get', 'map'] as const };
    this.ownHeap = ownHeap;
    this.dataBytes = dataBytes;
    this.heaps = new PeerHeaps(host);
    this.doorway = new Doorway(this.epoll, log, (socket, { text, fds }) => {
      const peer = host.admit(text);
      const endpoint = peer && this.endpoints.get(peer);
      if (!endpoint || endpoint.isAnswered) return false;
      endpoint.answer(socket, fds);
      return true;
    });
    this.address = { realm: describeUserRealm(), socket: this.doorway.name, heap: locateHeap(ownHeap) };
  }

  whyUnreachable({ realm }: ShmAddress): string | null {
    const difference = Object.keys(this.address.realm).find((key) => realm[key] !== this.address.realm[key]);
    return difference ? `its ${difference} is another` : null;
  }

  addPeer(peer: TransportPeer<ShmAddress>): ShmEndpoint {
    const endpoint = new ShmEndpoint(peer, this);
    this.endpoints.set(peer, endpoint);
    if (!endpoint.connect()) this.connecting.add(endpoint);
    this.onReadable();
    return endpoint;
  }

  acceptCallers(): void {
    this.doorway.acceptCallers();
  }

  progress(): number {
    return --this.pollsUntilSystemCall > 0 ? this.poller.poll() : this.pollDescriptors() + this.poller.poll();
  }

  onReadable(): void {
    this.pollsUntilSystemCall = 1;
  }

  prepareToSleep(): number {
    for (const endpoint of this.blocked) endpoint.requestRoom();
    this.blocked.clear();
    if (!this.poller.coolAll()) return 0;
    if (this.connecting.size === 0) return Infinity;
    this.onReadable();
    return RECONNECT_MS;
  }

  close(): void {
    for (const endpoint of this.endpoints.values()) endpoint.close();
    this.doorway.close();
    this.epoll.close();
  }

  private pollDescriptors(): number {
    this.pollsUntilSystemCall = POLLS_PER_SYSTEM_CALL;
    this.poller.coolIdle();
    for (const endpoint of this.connecting) endpoint.retry();
    return this.epoll.dispatch();
  }
}
