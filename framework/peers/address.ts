import type { OpenTransport } from '../contracts/peers';
import { MIN_FRAGMENT, SELF } from '../contracts/transport';
import { messageOf, RankwireError } from '../errors';
import { arrayOf, integerIn, isFiniteNumber, isObject, isString, recordOf } from './guards';
import type { Transports } from './transports';
import { checkWireVersion, WIRE_VERSION } from './wire-version';

export interface TransportAddress {
  readonly name: string;
  readonly priority: number;
  readonly maxFragment: number;
  readonly address: unknown;
}

/** What a runtime tells its peers about itself. It travels as JSON. */
export interface AddressRecord {
  readonly wireVersion: number;
  /** Highest priority first. */
  readonly offers: readonly TransportAddress[];
  /** Why other transports are not on offer. */
  readonly refusals: readonly string[];
}

export interface Route {
  readonly transport: OpenTransport;
  readonly offer: TransportAddress;
}

const isAddressRecord = recordOf<AddressRecord>({
  wireVersion: integerIn(0),
  offers: arrayOf(
    recordOf<TransportAddress>({
      name: isString,
      priority: isFiniteNumber,
      maxFragment: integerIn(MIN_FRAGMENT),
      // Only its transport knows the shape.
      address: (_value): _value is unknown => true,
    }),
  ),
  refusals: arrayOf(isString),
});

/** Throws `REFUSED` unless what a peer sent is a record of this wire version. */
export function checkAddressRecord(value: unknown, label: string): AddressRecord {
  if (isObject(value) && typeof value.wireVersion === 'number') checkWireVersion(value.wireVersion, label);
  if (isAddressRecord(value)) return value;
  throw new RankwireError('REFUSED', `${label} described its transports in a form that is not understood`);
}

export function offerOf({ name, priority, attributes, module }: OpenTransport): TransportAddress {
  return { name, priority, maxFragment: attributes.maxFragment, address: module.address };
}

export function makeAddressRecord(transports: Transports): AddressRecord {
  const offers = transports.open.filter(({ name }) => name !== SELF).map(offerOf);
  offers.sort((a, b) => b.priority - a.priority);
  return { wireVersion: WIRE_VERSION, offers, refusals: transports.describeRefusals() };
}

/** The transports that both records offer, whether or not they reach. */
export function commonRoutes(transports: Transports, mine: AddressRecord, theirs: AddressRecord): Route[] {
  return transports.open.flatMap((transport) => {
    const offer = theirs.offers.find(({ name }) => name === transport.name);
    return offer && mine.offers.some(({ name }) => name === offer.name) ? { transport, offer } : [];
  });
}

/** The transport that both sides will choose: the reachable one with the highest sum of their priorities. */
export function chooseRoute(transports: Transports, mine: AddressRecord, theirs: AddressRecord, label: string): Route {
  const routes: Route[] = [];
  const obstacles: string[] = [];
  for (const { transport, offer } of commonRoutes(transports, mine, theirs)) {
    const obstacle = whyUnreachable(transport, offer);
    if (obstacle) obstacles.push(`${transport.name} does not reach it: ${obstacle}. `);
    else routes.push({ transport, offer });
  }
  const rank = ({ transport, offer }: Route) => transport.priority + offer.priority;
  routes.sort((a, b) => rank(b) - rank(a) || (a.offer.name < b.offer.name ? -1 : 1));
  if (routes.length > 0) return routes[0];
  throw new RankwireError(
    'UNREACHABLE',
    `no transport reaches ${label}. ${obstacles.join('')}This side ${describeRecord(mine)}. That side ${describeRecord(theirs)}.`,
  );
}

/** An address that its transport cannot even read is one that it does not reach. */
export function whyUnreachable({ module }: OpenTransport, { address }: TransportAddress): string | null {
  try {
    return module.whyUnreachable?.(address) ?? null;
  } catch (thrown) {
    return `its address is malformed (${messageOf(thrown)})`;
  }
}

function describeRecord({ offers, refusals }: AddressRecord): string {
  const open = offers.length > 0 ? `has ${offers.map(({ name }) => name).join(', ')}` : 'has none';
  return refusals.length > 0 ? `${open} (${refusals.join('; ')})` : open;
}
