import { describeOrigin, formatSize, type Configuration } from '../../config';
import {
  MIN_FRAGMENT,
  type Capability,
  type TransportAttributes,
  type TransportHost,
  type TransportModule,
} from '../contracts/transport';
import { RankwireError } from '../errors';
import type { Entry } from '../registry/entry';

const DEFAULTS = {
  rdmaMinimum: Infinity,
  putLimit: Infinity,
  getLimit: Infinity,
  putAlignment: 1,
  getAlignment: 1,
  putLocalRegistrationThreshold: Infinity,
  getLocalRegistrationThreshold: Infinity,
  registrationGranularity: 1,
  capabilities: [] as readonly Capability[],
};

/** Checks what a module publishes, fills in the defaults, and lowers the thresholds as the parameters say. */
export function resolveAttributes(
  entry: Entry<TransportModule, TransportHost>,
  module: TransportModule,
  configuration: Configuration,
): TransportAttributes {
  const attributes = { ...DEFAULTS, ...module.attributes };
  const problem = findProblem(module, attributes);
  if (problem) throw new RankwireError('INVALID_COMPONENT', `${entry.title} (from ${entry.source}): ${problem}`);

  for (const operation of ['put', 'get'] as const) {
    const key = `${operation}LocalRegistrationThreshold` as const;
    const wanted = entry.context.params[key] as number | null;
    if (wanted !== null && wanted > attributes[key]) {
      const name = `transport_${entry.name}_${operation}_local_registration_threshold`;
      throw new RankwireError(
        'INVALID_PARAM',
        `${name} = ${formatSize(wanted)} from ${describeOrigin(configuration.originOf(name))} is not allowed: ` +
          `this device can ${operation} at most ${attributes[key]} bytes without registering, so it can only be lowered`,
      );
    }
    attributes[key] = wanted ?? attributes[key];
  }
  return Object.freeze(attributes);
}

function findProblem(module: TransportModule, attributes: TransportAttributes): string | null {
  const { maxFragment, eagerLimit, putAlignment, getAlignment, capabilities } = attributes;
  if (typeof module.addPeer !== 'function') return 'its module has no addPeer() function';
  if (!(Number.isInteger(maxFragment) && maxFragment >= MIN_FRAGMENT)) {
    return `attributes.maxFragment must be an integer, ${MIN_FRAGMENT} or more`;
  }
  if (!(eagerLimit >= 0 && eagerLimit <= maxFragment)) return 'attributes.eagerLimit must be from 0 to maxFragment';
  if (![putAlignment, getAlignment].every((alignment) => Number.isInteger(Math.log2(alignment)) && alignment >= 1)) {
    return 'an alignment must be a power of two';
  }
  if (!module.registrar && capabilities.some((capability) => capability !== 'eventLoop')) {
    return 'RDMA capabilities need a registrar';
  }
  return null;
}
