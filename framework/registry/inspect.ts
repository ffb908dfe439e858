import type { ParamReport } from '../../config';
import { BOOTSTRAP_FRAMEWORK } from '../contracts/bootstrap';
import {
  TRANSPORT_FRAMEWORK,
  type TransportAttributes,
  type TransportHost,
  type TransportModule,
} from '../contracts/transport';
import { RankwireError } from '../errors';
import { TRANSPORTS } from '../peers/transports';
import type { Entry } from './entry';
import type { Registry } from './registry';

export interface ComponentReport {
  readonly framework: string;
  readonly name: string;
  readonly description: string;
  readonly source: string;
  readonly priority: number;
  /** Whether the selection parameter leaves it in. */
  readonly selected: boolean;
  readonly available: boolean;
  readonly status: 'available' | 'unavailable' | 'failed';
  readonly reason?: string;
  /** The library that it could not load, if that is the reason. */
  readonly missingLibrary?: string;
  readonly attributes?: TransportAttributes & { readonly mrcache: string };
}

export interface Report {
  readonly components: ComponentReport[];
  readonly params: ParamReport[];
}

/** Tries every component, joining no job, and closes the registry. */
export async function inspectRegistry(registry: Registry): Promise<Report> {
  const components: ComponentReport[] = [];
  try {
    for (const catalogue of registry.catalogues()) {
      const selected = catalogue.selected();
      for (const entry of catalogue.entries) {
        const attributes = await tryOut(registry, entry);
        const { name, source, priority, component } = entry;
        const { framework, description = '' } = component;
        const state = entry.query();
        const facts = { framework, name, description, source, priority, selected: selected.includes(entry) };
        components.push({
          ...facts,
          available: state.status === 'available',
          ...state,
          ...(attributes && { attributes }),
        });
      }
    }
    return { components, params: registry.configuration.report() };
  } finally {
    await registry.close();
  }
}

async function tryOut(registry: Registry, entry: Entry): Promise<ComponentReport['attributes']> {
  const { framework } = entry.component;
  try {
    if (framework === TRANSPORT_FRAMEWORK.name) {
      const transport = await registry
        .resolve(TRANSPORTS)
        .tryOpen(entry as unknown as Entry<TransportModule, TransportHost>);
      return transport ? { ...transport.attributes, mrcache: transport.mrcache } : undefined;
    }
    // Opening a bootstrap would claim a rank.
    if (framework !== BOOTSTRAP_FRAMEWORK.name) await entry.open(undefined as never);
  } catch (error) {
    const recorded = entry.state.status !== 'available';
    if (!recorded || (error instanceof RankwireError && error.code === 'INVALID_PARAM')) throw error;
  }
  return undefined;
}
