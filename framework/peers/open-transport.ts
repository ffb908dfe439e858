import { MRCACHE_FRAMEWORK, type MrCache, type MrCacheModule, type Registrar } from '../contracts/mrcache';
import type { OpenTransport } from '../contracts/peers';
import type { ProgressSource } from '../contracts/progress';
import { SELF, type TransportHost, type TransportModule } from '../contracts/transport';
import { MEMORY } from '../memory/memory';
import { PROGRESS } from '../progress/progress';
import type { Entry } from '../registry/entry';
import type { Opened, Registry } from '../registry/registry';
import { resolveAttributes } from './attributes';

export type TransportEntry = Entry<TransportModule, TransportHost>;

export function cacheComponentOf(registry: Registry, { name, context }: TransportEntry): Opened<MrCacheModule> {
  const chosen = context.params.mrcache as string | null;
  if (chosen === null) return registry.openBestSync(MRCACHE_FRAMEWORK);
  return registry.openNamedSync(MRCACHE_FRAMEWORK, chosen, `transport_${name}_mrcache`);
}

/** Opens a module, and joins it to its MR cache and to the runtime's progress until the registry closes. */
export async function openTransport(
  registry: Registry,
  entry: TransportEntry,
  { passedOver, ...host }: Pick<TransportHost, 'job' | 'hasOwnSocket' | 'admit'> & Pick<OpenTransport, 'passedOver'>,
): Promise<OpenTransport> {
  const { name, priority } = entry;
  const { counters } = entry.context;
  const [progress, memory] = [registry.resolve(PROGRESS), registry.resolve(MEMORY)];
  const mrcache = cacheComponentOf(registry, entry);
  const caches: MrCache<unknown>[] = [];
  const createCache = <R>(registrar: Registrar<R>, pinsMemory: boolean) => {
    const cache = mrcache.module.createCache(registrar, { counters: counters.scoped('mrcache'), pinsMemory });
    caches.push(cache);
    return cache;
  };
  const module = await entry.openNew({
    ...host,
    mayBatch: () => progress.mayBatch,
    wake: () => progress.attend(),
    createCache: (registrar) => createCache(registrar, false),
  });
  const attributes = resolveAttributes(entry, module, registry.configuration);
  if (attributes.registrationGranularity > 1) memory.heap.stopSharingPages();
  const registrations = module.registrar && !module.registrar.costless ? createCache(module.registrar, true) : null;
  if (registrations) memory.onRetired((bufferId) => registrations.invalidate(bufferId));

  const source = module as ProgressSource;
  let isPolled = module.progress === undefined;
  const startPolling = () => {
    if (!isPolled) progress.add(source);
    isPolled = true;
  };
  // Nobody else can call `self`, so it is idle until it is given a peer.
  if (name !== SELF) startPolling();
  registry.closeLater({
    close() {
      progress.remove(source);
      for (const cache of caches) cache.close();
    },
  });
  return {
    name,
    priority,
    module,
    attributes,
    mrcache: mrcache.name,
    registrations,
    counters,
    startPolling,
    passedOver,
  };
}
