import { defineService, type Token } from '../contracts/component';
import type { OpenTransport } from '../contracts/peers';
import { SELF, TRANSPORT_FRAMEWORK, type TransportHost, type TransportPeer } from '../contracts/transport';
import { isShortage, type RankwireError } from '../errors';
import { REGISTRY, type Registry } from '../registry/registry';
import { cacheComponentOf, openTransport, type TransportEntry } from './open-transport';

/** Decides which of a runtime's transports to open, and opens no more than it needs. */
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
      if (entry.context.params.mrcache !== null) cacheComponentOf(this.registry, entry);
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

  private async openOne(entry: TransportEntry): Promise<OpenTransport> {
    const transport = await openTransport(this.registry, entry, {
      job: this.job,
      hasOwnSocket: this.hasOwnSocket(entry),
      admit: (greeting, onShortage) => this.admit(greeting, onShortage),
      passedOver: () => this.lackingLibraryAbove(entry.priority),
    });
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
