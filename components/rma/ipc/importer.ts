import type { Device } from '../../../framework/contracts/accelerator';
import type { MrCacheEntry } from '../../../framework/contracts/mrcache';
import type { Peer } from '../../../framework/contracts/peers';
import { messageOf } from '../../../framework/errors';
import type { Logger } from '../../../framework/logger';
import { addressOf } from '../../../framework/platform/block';
import type { Import, Mapping, Mappings } from './mappings';
import { deviceOf, encodeKey, Message, SAMPLE_BYTES, tell, type IpcCounters, type IpcKey } from './wire';

/** Whether a local device reaches the memory of one of the peer's. */
interface Route {
  readonly device: Device;
  readonly remoteDevice: string;
  /** Null until the peer's sample has come. */
  works: boolean | null;
  readonly waiting: ((works: boolean) => void)[];
}

const isSame = (a: IpcKey, b: IpcKey) => a.id === b.id && a.accelerator === b.accelerator;
const overlap = (a: IpcKey, b: IpcKey) => a.address < b.address + b.length && b.address < a.address + a.length;

/** What this rank has open of one peer's device memory. */
export class Importer {
  private readonly routes: Route[] = [];
  private imports: Import[] = [];
  /** By token, the mappings that must close before the peer is answered. */
  private readonly revocations = new Map<number, Import[]>();
  /** One side is closing, so nothing is kept open for later. */
  private isEnding = false;

  constructor(
    private readonly peer: Peer,
    private readonly mappings: Mappings,
    private readonly counters: IpcCounters,
    private readonly log: Logger,
  ) {}

  /** The first time for a pair of devices, it reads a sample of the peer's memory, and compares it with a copy sent plainly. */
  checkRoute(key: IpcKey, device: Device, listener: (works: boolean) => void): void {
    const remoteDevice = deviceOf(key);
    let route = this.routes.find((known) => known.device === device && known.remoteDevice === remoteDevice);
    if (!route) {
      route = { device, remoteDevice, works: null, waiting: [] };
      tell(this.peer, Message.Probe, this.routes.push(route) - 1, encodeKey(key));
    }
    if (route.works === null) route.waiting.push(listener);
    else listener(route.works);
  }

  /** Null if the driver refuses, in which case it is not asked again. */
  acquire(key: IpcKey, device: Device): MrCacheEntry<Mapping> | null {
    let source = this.imports.find((known) => known.device === device && isSame(known.key, key));
    if (!source) {
      // Another library has freed what lay at these addresses, and the driver would refuse to open its successor.
      this.drop((known) => !isSame(known, key) && overlap(known, key));
      source = this.mappings.add(key, device);
      this.imports.push(source);
    }
    if (source.isRefused) return null;
    try {
      return this.mappings.acquire(source);
    } catch (thrown) {
      source.isRefused = true;
      this.noteRefusal('info', messageOf(thrown));
      return null;
    }
  }

  release(entry: MrCacheEntry<Mapping>): void {
    this.mappings.release(entry);
    if (this.isEnding || this.peer.namespace.closed) this.drop(() => true);
    this.answerRevocations();
  }

  onSample(token: number, data: Uint8Array): void {
    const route = this.routes[token];
    try {
      if (data.length === 0) throw new Error('it could not share a sample');
      const sample = readThrough(route.device, data.subarray(SAMPLE_BYTES));
      route.works = sample.equals(data.subarray(0, SAMPLE_BYTES));
      if (!route.works) this.noteRefusal('warn', 'a sample of it read wrongly');
    } catch (thrown) {
      route.works = false;
      this.noteRefusal('info', messageOf(thrown));
    }
    for (const listener of route.waiting.splice(0)) listener(route.works);
  }

  /** Without a key, all is revoked. */
  onRevoke(token: number, key: IpcKey | null): void {
    this.isEnding ||= key === null;
    this.revocations.set(
      token,
      this.drop((known) => key === null || isSame(known, key)),
    );
    this.answerRevocations();
  }

  /** This side is closing, or the peer is lost. */
  end(): void {
    this.isEnding = true;
    this.drop(() => true);
    if (!this.peer.lost) return;
    for (const route of this.routes) for (const listener of route.waiting.splice(0)) listener(false);
  }

  private drop(isMeant: (key: IpcKey) => boolean): Import[] {
    const dropped = this.imports.filter(({ key }) => isMeant(key));
    this.imports = this.imports.filter(({ key }) => !isMeant(key));
    for (const source of dropped) this.mappings.remove(source);
    return dropped;
  }

  private answerRevocations(): void {
    for (const [token, dropped] of this.revocations) {
      if (dropped.some(({ opens }) => opens > 0)) continue;
      this.revocations.delete(token);
      tell(this.peer, Message.Closed, token);
    }
  }

  private noteRefusal(level: 'info' | 'warn', cause: string): void {
    this.counters.refusals.value++;
    this.log[level](
      `cannot use device memory of ${this.peer.label} directly (${cause}), so it goes through the host; rma_ipc_minimum = inf skips the attempt`,
    );
  }
}

/** By the way that transfers take: a copy within the device, out of the opened memory. */
function readThrough(device: Device, handle: Uint8Array): Buffer {
  const sample = Buffer.alloc(SAMPLE_BYTES);
  const own = device.allocate(SAMPLE_BYTES, false);
  let opened: number | undefined;
  try {
    opened = device.ipc!.open(handle);
    device.copy('d2d', own.address, opened, SAMPLE_BYTES);
    device.copy('d2h', addressOf(sample), own.address, SAMPLE_BYTES);
    device.synchronize();
    return sample;
  } finally {
    device.free(own);
    if (opened !== undefined) device.ipc!.close(opened);
  }
}
