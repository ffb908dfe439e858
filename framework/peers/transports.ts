import { defineService, type Token } from '../contracts/component';
import { MRCACHE_FRAMEWORK, type MrCache, type Registrar } from '../contracts/mrcache';
import type { OpenTransport } from '../contracts/peers';
import type { ProgressSource } from '../contracts/progress';
import {
  TRANSPORT_FRAMEWORK,
  type TransportHost,
  type TransportModule,
  type TransportPeer,
} from '../contracts/transport';
import { isShortage, type RankwireError } from '../errors';
import { MEMORY } from '../memory/memory';
import { PROGRESS } from '../progress/progress';
import type { Entry } from '../registry/entry';
import { REGISTRY, type Registry } from '../registry/registry';
import { resolveAttributes } from './attributes';

type TransportEntry = Entry<TransportModule, TransportHost>;

export const SELF = 'self';

/** Opens a runtime's transports, each with its MR cache, and no more of them than it needs. */
export class Transports {
  readonly open: OpenTransport[] = [];
  /** Each knows the greetings of one job or connection. It throws if a shortage keeps it from adding the peer. */
  readonly authenticators = new Set<(greeting: string) => TransportPeer | null>();
  job: TransportHost['job'] = { rank: 0, size: 1, singleHost: true };
  private readonly attempts = new Map<TransportEntry, Promise<OpenTransport | null>>();
  private readonly shortages = new Map<TransportEntry, RankwireError>();
  /** Those that would not open while a connection's own socket could stand in for them. */
  private readonly declined = new Set<TransportEntry>();
  private wider: Transports | undefined;

  constructor(
    private readonly registry: Registry,
    private mayDecline = false,
  ) {}

  /** For a connection to another host. A job on one host has opened its modules for loopback, so those are not reused. */
  async beyondLoopback(): Promise<Transports> {
    if (!this.job.singleHost) return this;
    const wider = (this.wider ??= new Transports(this.registry, true));
    wider.job = { rank: 0, size: 1, singleHost: false };
    await wider.openRequired();
    return wider;
  }

  /** `self`, and those that the user asked for by name. */
  async openRequired(): Promise<void> {
    const catalogue = this.registry.catalogueOf(TRANSPORT_FRAMEWORK);
    for (const entry of [catalogue.find(SELF), ...catalogue.named()]) await this.tryOpen(entry);
  }

  /** The usable transport of highest priority, which on one host is nearly always enough. `names` narrows the choice. */
  async openFirst(names?: readonly string[]): Promise<void> {
    for (const entry of this.candidates(names)) if (await this.tryOpen(entry)) return;
  }

  async openAll(names?: readonly string[]): Promise<void> {
    for (const entry of this.candidates(names)) await this.tryOpen(entry);
  }

  /** For a peer that nothing else reaches, such as one that has left out `tcp`. */
  async openDeclined(names?: readonly string[]): Promise<void> {
    this.mayDecline = false;
    for (const entry of this.declined) this.attempts.delete(entry);
    this.declined.clear();
    await this.openAll(names);
  }

  /** Null if the transport cannot run and others may stand in. One that failed in a shortage is tried anew. */
  tryOpen(entry: TransportEntry): Promise<OpenTransport | null> {
    if (!this.attempts.has(entry)) {
      this.shortages.delete(entry);
      const attempt = this.openOne(entry).catch((error) => {
        if (error.code === 'UNAVAILABLE' && this.hasOwnSocket(entry)) {
          this.declined.add(entry);
          // That says nothing of its other uses, such as on loopback.
          entry.mayRecover = true;
          return null;
        }
        if (isShortage(error)) this.shortages.set(entry, error);
        if (isShortage(error) || entry.mayRecover) this.attempts.delete(entry);
        // Others cannot stand in for `self`, nor help with a fault that lies elsewhere, such as in the MR cache.
        if (entry.name === SELF || entry.module || entry.state.status === 'available') throw error;
        this.registry.carryOnWithout(TRANSPORT_FRAMEWORK, entry, error);
        return null;
      });
      this.attempts.set(entry, attempt);
    }
    return this.attempts.get(entry)!;
  }

  /** The shortage that keeps a transport from opening, if one does. */
  get shortage(): RankwireError | undefined {
    return this.shortages.values().next().value;
  }

  /** Why the transports that were tried or left out are not open. */
  describeRefusals(): string[] {
    return this.registry.catalogueOf(TRANSPORT_FRAMEWORK).describeRefusals();
  }

  /** A cache that is asked for by name must be usable, even if its transport is never opened. */
  checkCacheChoices(): void {
    for (const entry of this.registry.catalogueOf(TRANSPORT_FRAMEWORK).entries) {
      if (entry.context.params.mrcache !== null) this.cacheComponentOf(entry);
    }
  }

  private candidates(names?: readonly string[]): TransportEntry[] {
    const selected = this.registry.catalogueOf(TRANSPORT_FRAMEWORK).selected();
    return selected.filter(({ name }) => name !== SELF && (names?.includes(name) ?? true));
  }

  private lackingLibraryAbove(priority: number) {
    return this.candidates().flatMap(({ name, state, priority: theirs }) =>
      theirs > priority && 'missingLibrary' in state ? { name, reason: state.reason } : [],
    );
  }

  private hasOwnSocket(entry: TransportEntry): boolean {
    const isNamed = this.registry.catalogueOf(TRANSPORT_FRAMEWORK).named().includes(entry);
    return this.mayDecline && !isNamed && this.candidates(['tcp']).some(({ source }) => source === 'rankwire');
  }

  private cacheComponentOf({ name, context }: TransportEntry) {
    const chosen = context.params.mrcache as string | null;
    if (chosen === null) return this.registry.openBestSync(MRCACHE_FRAMEWORK);
    return this.registry.openNamedSync(MRCACHE_FRAMEWORK, chosen, `transport_${name}_mrcache`);
  }

  private async openOne(entry: TransportEntry): Promise<OpenTransport> {
    const { registry } = this;
    const { counters } = entry.context;
    const [progress, memory] = [registry.resolve(PROGRESS), registry.resolve(MEMORY)];
    const mrcache = this.cacheComponentOf(entry);
    const caches: MrCache<unknown>[] = [];
    const createCache = <R>(registrar: Registrar<R>, pinsMemory: boolean) => {
      const cache = mrcache.module.createCache(registrar, { counters: counters.scoped('mrcache'), pinsMemory });
      caches.push(cache);
      return cache;
    };
    const module = await entry.openNew({
      job: this.job,
      hasOwnSocket: this.hasOwnSocket(entry),
      admit: (greeting, onShortage) => this.admit(greeting, onShortage),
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
    if (entry.name !== SELF) startPolling();
    registry.closeLater({
      close() {
        progress.remove(source);
        for (const cache of caches) cache.close();
      },
    });
    const { name, priority } = entry;
    const transport = {
      name,
      priority,
      module,
      attributes,
      mrcache: mrcache.name,
      registrations,
      counters,
      startPolling,
      passedOver: () => this.lackingLibraryAbove(priority),
    };
    this.open.push(transport);
    return transport;
  }

  private admit(greeting: string, onShortage?: (error: RankwireError) => void): TransportPeer | null {
    try {
      for (const admit of this.authenticators) {
        const peer = admit(greeting);
        if (peer) return peer;
      }
    } catch (thrown) {
      if (!isShortage(thrown)) throw thrown;
      onShortage?.(thrown);
    }
    return null;
  }
}

export const TRANSPORTS: Token<Transports> = 'transports';

export const transportsService = defineService({
  token: TRANSPORTS,
  needs: { registry: REGISTRY },
  create: ({ registry }) => new Transports(registry),
});
