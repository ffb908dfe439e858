import { MemoryKind, type MemoryRegion, type Payload } from '../../framework/contracts/memory';
import { Access } from '../../framework/contracts/mrcache';
import type { OpenTransport, Peer } from '../../framework/contracts/peers';
import type { Attachment, Exposure, Rma, RmaCallback, RmaRequest } from '../../framework/contracts/rma';
import type { AtomicRequest, RemoteRegion } from '../../framework/contracts/transport';
import type { DeviceData } from '../../framework/contracts/typerep';
import { messageOf, RankwireError } from '../../framework/errors';
import type { Logger } from '../../framework/logger';
import { pastAlignment, toAlignment } from '../../framework/memory/alignment';
import { NO_BYTES } from '../../framework/memory/bytes';
import type { Memory } from '../../framework/memory/memory';
import { libc } from '../../framework/platform/libc';
import { AtomicJob } from './atomic-job';
import { decodeDescriptor, encodeDescriptor, MAX_EDGE_BYTES, type Descriptor } from './descriptor';
import { Domain, type BounceParams } from './domain';
import type { Ipc } from './ipc/ipc';
import { MessageGet } from './message-get';
import { TransferJob } from './transfer-job';
import { WorkQueue } from './work-queue';

class AttachedRange implements Attachment {
  readonly address: number;
  readonly length: number;
  readonly onDevice: boolean;

  constructor(
    private peer: Peer | null,
    readonly remote: RemoteRegion,
    readonly descriptor: Descriptor,
    readonly minimum = 0,
  ) {
    this.onDevice = descriptor.onDevice === true;
    this.address = descriptor.address;
    this.length = descriptor.length;
  }

  release(): void {
    this.peer?.endpoint.detach?.(this.remote);
    this.peer = null;
  }
}

export class RmaService implements Rma {
  private readonly domains = new Map<OpenTransport, Domain>();
  private readonly queues = new Map<Peer, WorkQueue>();
  private openedIpc: Ipc | undefined;

  constructor(
    private readonly params: BounceParams & { readonly ipcMinimum: number },
    private readonly memory: Memory,
    private readonly log: Logger,
    private readonly openIpc: () => Ipc,
  ) {}

  prepare({ transport }: Peer, payload: Payload): boolean {
    const data = payload.device as DeviceData;
    const isExposed = this.usesIpc(transport, data, payload.size)
      ? data.packOnDevice() !== null
      : registersDevices(transport);
    return !isExposed || data.isReady();
  }

  expose(peer: Peer, payload: Payload): Exposure | null {
    'no inline';
    if (!peer.transport.attributes.capabilities.includes('get')) return null;
    if (payload.device && !registersDevices(peer.transport)) return this.exposeByIpc(peer, payload);
    const domain = this.domainOf(peer.transport);
    const source = describeMessage(payload, domain.get.alignment);
    if (source?.region.sharesPage && peer.transport.attributes.registrationGranularity > 1) return null;
    const entry = source && domain.acquire(source.region, Access.RemoteRead);
    if (!entry) return null;
    const { region, head, tail } = source;
    const { key } = entry.registration;
    const descriptor = encodeDescriptor({ address: region.address, length: region.length, key, head, tail });
    return exposure(descriptor, () => domain.release(entry));
  }

  exposeExactly(transport: OpenTransport, region: MemoryRegion, access: number): Exposure | null {
    if (!(region.kind & MemoryKind.Host) && this.offersIpc(transport, region.length)) {
      const descriptor = this.ipc.describeWindow(region);
      return descriptor && { descriptor, release() {} };
    }
    // The pages of a resizable buffer can change under a registration.
    if (region.bufferId === 0 || !isExact(region, transport.attributes.registrationGranularity)) return null;
    // What a mapping transport cannot map, it reaches by address, and such a key would never die.
    if (region.heapOffset < 0 && transport.attributes.capabilities.includes('map')) return null;
    const domain = this.domainOf(transport);
    const registration = domain.registerExactly(region, access);
    if (registration === null) return null;
    const { address, length } = region;
    const descriptor = encodeDescriptor({ address, length, key: registration.key, head: NO_BYTES, tail: NO_BYTES });
    return exposure(descriptor, () => domain.deregister(registration));
  }

  attach(peer: Peer, encoded: Uint8Array): Attachment | null {
    'no inline';
    const descriptor = decodeDescriptor(encoded);
    if (descriptor === null || peer.lost || !peer.endpoint.attach) return null;
    if (descriptor.onDevice) return new AttachedRange(null, {}, descriptor, this.params.ipcMinimum);
    try {
      const remote = peer.endpoint.attach(descriptor.key, descriptor.address, descriptor.length);
      return new AttachedRange(peer, remote, descriptor);
    } catch (thrown) {
      this.log.info(`transport ${peer.transport.name} cannot reach memory of ${peer.label}: ${messageOf(thrown)}`);
      return null;
    }
  }

  getMessage(peer: Peer, into: Payload, from: Attachment, length: number, done: RmaCallback): void {
    'no inline';
    if (length > from.length) {
      return done(new RankwireError('OUT_OF_BOUNDS', `${peer.label} exposed ${from.length} of ${length} bytes`));
    }
    const { descriptor } = from as AttachedRange;
    const { name, attributes } = peer.transport;
    const start = descriptor.address + descriptor.head.length;
    const end = descriptor.address + descriptor.length - descriptor.tail.length;
    const misalignment = pastAlignment(start, attributes.getAlignment) + pastAlignment(end, attributes.getAlignment);
    if (misalignment > 0 || !attributes.capabilities.includes('get')) {
      return done(new RankwireError('UNAVAILABLE', `transport ${name} cannot get what ${peer.label} exposed`));
    }
    this.transfer(peer, from, new MessageGet(into, descriptor, length, done));
  }

  transfer(peer: Peer, attachment: Attachment, request: RmaRequest): void {
    if (peer.lost) return request.done(peer.lost);
    if (attachment.onDevice) return this.transferByIpc(peer, attachment as AttachedRange, request);
    const queue = this.queueTo(peer);
    queue.submit(new TransferJob(queue, attachment, request));
  }

  atomic(peer: Peer, request: AtomicRequest & Pick<RmaRequest, 'start'>): void {
    if (peer.lost) return request.complete(peer.lost);
    const queue = this.queueTo(peer);
    queue.submit(new AtomicJob(queue, request));
  }

  onLost(peer: Peer): void {
    this.queues.get(peer)?.close(peer.lost!);
    this.queues.delete(peer);
  }

  private get ipc(): Ipc {
    return (this.openedIpc ??= this.openIpc());
  }

  /** A transport that maps its peers' memory has them on this host. */
  private offersIpc(transport: OpenTransport, length: number): boolean {
    const { capabilities } = transport.attributes;
    return length >= this.params.ipcMinimum && capabilities.includes('map') && !registersDevices(transport);
  }

  private usesIpc(transport: OpenTransport, data: DeviceData | undefined, length: number): boolean {
    return data?.allocation.device.ipc !== undefined && this.offersIpc(transport, length);
  }

  private exposeByIpc(peer: Peer, { device, size }: Payload): Exposure | null {
    const data = device as DeviceData;
    const descriptor = this.usesIpc(peer.transport, data, size) ? this.ipc.describeMessage(peer, data, size) : null;
    return descriptor && { descriptor, release() {} };
  }

  private transferByIpc(peer: Peer, { descriptor }: AttachedRange, request: RmaRequest): void {
    const data = request.payload.device as DeviceData | undefined;
    if (this.usesIpc(peer.transport, data, request.length)) this.ipc.transfer(peer, descriptor, request);
    else request.done(new RankwireError('UNAVAILABLE', "rma: only a device can reach a peer's device memory"));
  }

  private queueTo(peer: Peer): WorkQueue {
    let queue = this.queues.get(peer);
    if (!queue) {
      queue = new WorkQueue(peer, this.domainOf(peer.transport));
      this.queues.set(peer, queue);
    }
    return queue;
  }

  private domainOf(transport: OpenTransport): Domain {
    let domain = this.domains.get(transport);
    if (!domain) {
      domain = new Domain(transport, this.params, this.memory, this.log);
      this.domains.set(transport, domain);
    }
    return domain;
  }
}

function registersDevices({ attributes }: OpenTransport): boolean {
  return attributes.capabilities.includes('device');
}

function exposure(descriptor: Uint8Array, release: () => void): Exposure {
  let released = false;
  return {
    descriptor,
    release() {
      if (!released) release();
      released = true;
    },
  };
}

/** Null for a payload that is strided or gone, or whose unaligned ends would not fit a descriptor. */
function describeMessage(payload: Payload, alignment: number) {
  try {
    const region = payload.region();
    if (region === null) return null;
    const headBytes = toAlignment(region.address, alignment);
    const tailBytes = pastAlignment(region.address + region.length, alignment);
    if (headBytes + tailBytes > Math.min(MAX_EDGE_BYTES, region.length)) return null;
    const head = readEdge(payload, 0, headBytes);
    return { region, head, tail: readEdge(payload, region.length - tailBytes, tailBytes) };
  } catch {
    // Copying meets the same fault, and reports it.
    return null;
  }
}

function readEdge(payload: Payload, position: number, length: number): Uint8Array {
  if (length === 0) return NO_BYTES;
  const edge = new Uint8Array(length);
  payload.read(position, edge, 0, length);
  return edge;
}

/** Whether the blocks that a key reaches hold nothing else. Memory from `runtime.alloc` may have its last page to itself. */
function isExact(region: MemoryRegion, granularity: number): boolean {
  const end = region.address + region.length;
  const endsAllocation = region.heapOffset >= 0 && end === region.allocationAddress + region.allocationLength;
  const ownedEnd = endsAllocation && !region.sharesPage ? end + toAlignment(end, libc.getpagesize()) : end;
  return pastAlignment(region.address, granularity) === 0 && end + toAlignment(end, granularity) <= ownedEnd;
}
