import { SELF } from '../../framework/contracts/transport';
import { isShortage, RankwireError } from '../../framework/errors';
import { notUnderstood, type HandshakeSocket } from '../../framework/handshake/handshake-socket';
import {
  checkAddressRecord,
  chooseRoute,
  commonRoutes,
  makeAddressRecord,
  whyUnreachable,
  type AddressRecord,
  type Route,
} from '../../framework/peers/address';
import { dictionaryOf, isString } from '../../framework/peers/guards';
import { Membership } from '../../framework/peers/namespace';
import { TRANSPORTS, type Transports } from '../../framework/peers/transports';
import { networkRealmId } from '../../framework/platform/realm';
import type { Registry } from '../../framework/registry/registry';
import { tryOut } from './trial';

/** With TLS, data takes only the socket itself, or a transport that never leaves the host. */
const ON_HOST = 'shm';
const ON_SOCKET = 'tcp';

type Withdrawal = [name: string, reason: string];

export class NoTransport extends RankwireError {}

export interface Side {
  readonly rank: 0 | 1;
  readonly secret: string;
  readonly isEncrypted: boolean;
}

/** Agrees on the best transport that really carries a message between two runtimes that know each other's secret. */
export async function negotiate(registry: Registry, handshake: HandshakeSocket, side: Side): Promise<Membership> {
  const { rank, secret, isEncrypted } = side;
  const realm = networkRealmId();
  const { realm: theirRealm } = await handshake.exchange({ realm });
  if (!isString(theirRealm)) throw notUnderstood(handshake.label);
  const needsNoPorts = theirRealm === realm || isEncrypted;
  const transports = needsNoPorts ? registry.resolve(TRANSPORTS) : await registry.resolve(TRANSPORTS).beyondLoopback();
  const allowed = isEncrypted ? [ON_HOST, ON_SOCKET] : undefined;
  const failed = new Map<string, RankwireError>();
  await transports.openFirst(allowed);
  let opened: 'first' | 'all' | 'declined' = 'first';
  for (let attempt = 0; ; attempt++) {
    const mine = withoutOffers(makeAddressRecord(transports), [
      ...(isEncrypted ? unencrypted(transports) : []),
      ...[...failed].map(([name, { message }]): Withdrawal => [name, message]),
    ]);
    const theirs = await tradeRecords(transports, handshake, mine);
    const choice = chooseTransport(transports, mine, theirs, handshake.label);
    const isOnSocket = !(choice instanceof RankwireError) && choice.transport.module.addPeerOn !== undefined;
    const roster = {
      rank,
      size: 2,
      secret: `${secret}${attempt}`,
      isConnection: true,
      addressOf: (member: number) => (member === rank ? mine : theirs),
      labelOf: (member: number) => (member === rank ? 'this side' : handshake.label),
    };
    if (choice instanceof RankwireError) {
      const isShort = transports.shortage !== undefined || [...failed.values()].some(isShortage);
      if (opened === 'declined') throw new NoTransport(isShort ? 'RESOURCE_EXHAUSTED' : choice.code, choice.message);
    } else if (!isOnSocket) {
      const membership = new Membership(registry, transports, roster);
      const problem = await tryOut(registry, handshake, membership);
      if (problem === null) return membership;
      failed.set(choice.transport.name, problem);
    } else if (opened !== 'first') {
      // There is no way back from the socket, so it is taken only once both sides have offered all that they have.
      const membership = new Membership(registry, transports, { ...roster, socket: await handshake.handOver() });
      // The peer takes the socket, and so closes it with the membership.
      membership.group.peerAt(1 - rank);
      return membership;
    }
    if (opened === 'first') opened = 'all';
    else if (choice instanceof RankwireError) opened = 'declined';
    await (opened === 'all' ? transports.openAll(allowed) : transports.openDeclined(allowed));
  }
}

function unencrypted({ open }: Transports): Withdrawal[] {
  const others = open.filter(({ name, module }) => name !== SELF && name !== ON_HOST && !module.addPeerOn);
  return others.map(({ name }) => [name, 'it does not encrypt, as `tls` requires']);
}

/** Gives the other side's record, less the transports that cannot reach us from there, so that both sides choose alike. */
async function tradeRecords(
  transports: Transports,
  handshake: HandshakeSocket,
  mine: AddressRecord,
): Promise<AddressRecord> {
  const theirs = checkAddressRecord((await handshake.exchange({ record: mine })).record, handshake.label);
  const foundHere: Record<string, string> = {};
  for (const { transport, offer } of commonRoutes(transports, mine, theirs)) {
    const obstacle = whyUnreachable(transport, offer);
    if (obstacle) foundHere[offer.name] = obstacle;
  }
  const { obstacles } = await handshake.exchange({ obstacles: foundHere });
  if (!dictionaryOf(isString)(obstacles)) throw notUnderstood(handshake.label);
  const foundOnlyThere = Object.entries(obstacles).filter(([name]) => !Object.hasOwn(foundHere, name));
  return withoutOffers(
    theirs,
    foundOnlyThere.map(([name, obstacle]) => [name, `it does not reach this side: ${obstacle}`]),
  );
}

function chooseTransport(
  transports: Transports,
  mine: AddressRecord,
  theirs: AddressRecord,
  label: string,
): Route | RankwireError {
  try {
    return chooseRoute(transports, mine, theirs, label);
  } catch (error) {
    return error as RankwireError;
  }
}

function withoutOffers(record: AddressRecord, reasons: readonly Withdrawal[]): AddressRecord {
  const offers = record.offers.filter((offer) => !reasons.some(([name]) => name === offer.name));
  return {
    ...record,
    offers,
    refusals: [...record.refusals, ...reasons.map(([name, reason]) => `${name}: ${reason}`)],
  };
}
