import type { MemoryRegion } from '../../../framework/contracts/memory';
import type { MrCacheModule } from '../../../framework/contracts/mrcache';
import { FragmentKinds, type OpenTransport, type Peer } from '../../../framework/contracts/peers';
import type { RmaRequest } from '../../../framework/contracts/rma';
import type { DeviceData } from '../../../framework/contracts/typerep';
import type { Counters } from '../../../framework/counters';
import { asRankwireError, RankwireError } from '../../../framework/errors';
import type { Logger } from '../../../framework/logger';
import { NO_BYTES } from '../../../framework/memory/bytes';
import type { Accelerators } from '../../../framework/memory/device-buffer';
import type { PeerTable } from '../../../framework/peers/peer-table';
import { encodeDescriptor, type Descriptor } from '../descriptor';
import { Exporter } from './exporter';
import { Importer } from './importer';
import { Mappings } from './mappings';
import { decodeKey, Message, type IpcCounters, type IpcKey } from './wire';

export interface IpcContext {
  readonly accelerators: Accelerators;
  readonly peers: PeerTable;
  readonly counters: Counters;
  readonly log: Logger;
  cacheModuleOf(transport: OpenTransport): MrCacheModule;
}

const THROUGH_HOST = new RankwireError('UNAVAILABLE', 'rma: the data has to go through the host');

/** Copies between the devices of two ranks on one host: the rank that moves the data opens the other's memory. */
export class Ipc {
  private readonly counters: IpcCounters;
  private readonly exporter: Exporter;
  private readonly importers = new Map<Peer, Importer>();
  private readonly mappings = new Map<OpenTransport, Mappings>();

  constructor(private readonly context: IpcContext) {
    const { accelerators, peers, counters, log } = context;
    const count = (name: string) => counters.counter(`ipc_${name}`);
    this.counters = {
      copies: count('copies'),
      opens: count('opens'),
      refusals: count('refusals'),
      staged: count('staged'),
    };
    this.exporter = new Exporter(accelerators, this.counters, log);
    peers.handle(FragmentKinds.rma, (peer, header, data, offset, length) =>
      this.onMessage(peer, header[1], header[2], data.subarray(offset, offset + length)),
    );
    peers.onClosing((peer) => {
      this.importers.get(peer)?.end();
      this.exporter.onClosing(peer);
    });
    peers.onLost((peer) => {
      this.importers.get(peer)?.end();
      this.importers.delete(peer);
      this.exporter.onLost(peer);
    });
    accelerators.onClosing(() => this.mappings.forEach((mappings) => mappings.close()));
  }

  /** Null if the message has to be streamed. */
  describeMessage(peer: Peer, data: DeviceData, length: number): Uint8Array | null {
    const range = data.packOnDevice();
    const key = range && this.exporter.keyOf(range.lease.allocation, peer);
    if (key) return descriptorOf(key, range.address, length);
    this.counters.staged.value++;
    return null;
  }

  describeWindow({ bufferId, address, length }: MemoryRegion): Uint8Array | null {
    const allocation = this.context.accelerators.allocationOf(bufferId);
    const key = allocation.device.ipc && this.exporter.keyOf(allocation, null);
    return key ? descriptorOf(key, address, length) : null;
  }

  /** Ends the request with `UNAVAILABLE` if it has to go through the host. */
  transfer(peer: Peer, descriptor: Descriptor, request: RmaRequest): void {
    const { accelerator, device } = (request.payload.device as DeviceData).allocation;
    const key = keyCovering(descriptor);
    if (key?.accelerator !== accelerator.name) return this.decline(peer, request);
    const importer = this.importerOf(peer);
    importer.checkRoute(key, device, (works) => {
      if (!works) this.decline(peer, request);
      else if (request.start()) this.copy(peer, importer, key, descriptor.address - key.address, request);
    });
  }

  private copy(peer: Peer, importer: Importer, key: IpcKey, start: number, request: RmaRequest): void {
    const { direction, payload, position, offset, length } = request;
    const data = payload.device as DeviceData;
    const entry = importer.acquire(key, data.allocation.device);
    if (entry === null) return this.decline(peer, request);
    let isQueued = false;
    let failure: RankwireError | null = null;
    try {
      isQueued = data.copyOnDevice(direction === 'put', position, length, entry.registration.address + start + offset);
    } catch (thrown) {
      failure = asRankwireError(thrown, 'TRANSFER_FAILED', 'rma');
    }
    const end = () => {
      importer.release(entry);
      if (!isQueued && failure === null) return this.decline(peer, request);
      if (isQueued) this.counters.copies.value++;
      request.done(failure ?? peer.lost ?? failureOf(request));
    };
    if (!data.deferUntilIdle(end)) end();
  }

  private decline(peer: Peer, request: RmaRequest): void {
    this.counters.staged.value++;
    request.done(peer.lost ?? THROUGH_HOST);
  }

  /** One that makes no sense throws, which drops the peer as malformed. */
  private onMessage(peer: Peer, message: number, token: number, data: Uint8Array): void {
    if (message === Message.Probe) this.exporter.onProbe(peer, token, data);
    else if (message === Message.Closed) this.exporter.onClosed(peer, token);
    else if (message === Message.Sample) this.importers.get(peer)!.onSample(token, data);
    else if (message === Message.Revoke)
      this.importers.get(peer)!.onRevoke(token, data.length > 0 ? decodeKey(data) : null);
    else throw new Error('it is no message about device memory');
  }

  private importerOf(peer: Peer): Importer {
    if (!this.importers.has(peer)) {
      this.importers.set(peer, new Importer(peer, this.mappingsOf(peer.transport), this.counters, this.context.log));
    }
    return this.importers.get(peer)!;
  }

  private mappingsOf(transport: OpenTransport): Mappings {
    if (!this.mappings.has(transport)) {
      const module = this.context.cacheModuleOf(transport);
      const options = { counters: transport.counters.scoped('mrcache'), pinsMemory: false };
      this.mappings.set(
        transport,
        new Mappings((registrar) => module.createCache(registrar, options), this.counters.opens),
      );
    }
    return this.mappings.get(transport)!;
  }
}

function descriptorOf(key: Uint8Array, address: number, length: number): Uint8Array {
  return encodeDescriptor({ address, length, key, head: NO_BYTES, tail: NO_BYTES, onDevice: true });
}

/** Null if it is malformed, or the range leaves its allocation. */
function keyCovering({ key: bytes, address, length }: Descriptor): IpcKey | null {
  try {
    const key = decodeKey(bytes);
    return address >= key.address && address + length <= key.address + key.length ? key : null;
  } catch {
    return null;
  }
}

function failureOf({ payload }: RmaRequest): RankwireError | null {
  try {
    payload.checkIntact();
    return null;
  } catch (thrown) {
    return thrown as RankwireError;
  }
}
