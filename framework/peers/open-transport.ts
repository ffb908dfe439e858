import type { MrCache } from '../contracts/mrcache';
import type { Registration, TransportAttributes, TransportModule } from '../contracts/transport';
import type { Counters } from '../counters';

/** A transport's module, with everything that configuration decides about it. */
export interface OpenTransport {
  readonly name: string;
  readonly priority: number;
  readonly module: TransportModule;
  /** Complete, and with the thresholds as parameters have lowered them. */
  readonly attributes: TransportAttributes;
  /** The name of its MR cache component. */
  readonly mrcache: string;
  /** In front of `module.registrar`; null if there is none, or if it is costless. */
  readonly registrations: MrCache<Registration> | null;
  /** Adds the module to what the runtime polls, if it is not there yet. */
  startPolling(): void;
  /** Prefixed with `transport_<name>_`. */
  readonly counters: Counters;
}
