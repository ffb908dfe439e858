import type { Device } from '../../../framework/contracts/accelerator';
import { MemoryKind } from '../../../framework/contracts/memory';
import { Access, type MrCache, type MrCacheEntry, type Registrar } from '../../../framework/contracts/mrcache';
import type { Counter } from '../../../framework/counters';
import type { IpcKey } from './wire';

/** A peer's allocation, as one local device reaches it. */
export interface Import {
  /** Its identity in the cache. A peer's buffer id gets a new one after each revocation. */
  readonly bufferId: number;
  readonly key: IpcKey;
  readonly device: Device;
  /** How often the driver has it open. */
  opens: number;
  isRefused: boolean;
}

export interface Mapping {
  readonly address: number;
  readonly source: Import;
}

/** Opens peers' allocations through an MR cache, since the driver takes long over each. */
export class Mappings {
  private readonly cache: MrCache<Mapping>;
  private readonly imports = new Map<number, Import>();
  private lastBufferId = 0;

  constructor(createCache: (registrar: Registrar<Mapping>) => MrCache<Mapping>, opens: Counter) {
    this.cache = createCache({
      register: ({ bufferId }) => {
        const source = this.imports.get(bufferId)!;
        const address = source.device.ipc!.open(source.key.handle);
        source.opens++;
        opens.value++;
        return { address, source };
      },
      deregister({ address, source }) {
        source.opens--;
        source.device.ipc!.close(address);
      },
    });
  }

  add(key: IpcKey, device: Device): Import {
    const source = { bufferId: ++this.lastBufferId, key, device, opens: 0, isRefused: false };
    this.imports.set(source.bufferId, source);
    return source;
  }

  /** It closes now, or when its last user releases it. */
  remove({ bufferId }: Import): void {
    this.imports.delete(bufferId);
    this.cache.invalidate(bufferId);
  }

  acquire({ bufferId, key: { length } }: Import): MrCacheEntry<Mapping> {
    // Set far apart, so that the cache does not take one allocation's entry for a stale one of another.
    const address = (bufferId % 2 ** 12) * 2 ** 40;
    const allocation = { allocationAddress: address, allocationLength: length, heapOffset: -1 };
    return this.cache.acquire({ kind: MemoryKind.Device, address, length, bufferId, ...allocation }, Access.LocalWrite);
  }

  release(entry: MrCacheEntry<Mapping>): void {
    this.cache.release(entry);
  }

  close(): void {
    this.cache.close();
  }
}
