import {
  integerIn,
  isBoolean,
  matching,
  oneOf,
  optional,
  whyMalformed,
  type FieldGuards,
} from '../../framework/peers/guards';
import { isLifelineAddress, type LifelineAddress } from '../base/lifeline';

/** Where a port is on its fabric. */
export interface PortAddress {
  readonly link: 'InfiniBand' | 'RoCE';
  readonly lid: number;
  /** 32 hexadecimal digits. */
  readonly gid: string;
  /** An `enum ibv_mtu`. */
  readonly mtu: number;
  /** It takes only packets with a global route header, as a virtual function that shares its LID does. */
  readonly requiresGrh?: boolean;
}

export interface VerbsAddress {
  readonly port: PortAddress;
  readonly lifeline: LifelineAddress;
}

const PORT_ADDRESS: FieldGuards<PortAddress> = {
  link: oneOf(['InfiniBand', 'RoCE']),
  lid: integerIn(0, 0xffff),
  gid: matching(/^[0-9a-f]{32}$/),
  mtu: integerIn(1, 5),
  requiresGrh: optional(isBoolean),
};

export interface Gid {
  readonly index: number;
  readonly gid: string;
  readonly isVersion2: boolean;
}

const isIPv4 = (gid: string) => gid.startsWith('00000000000000000000ffff');
const isLinkLocal = (gid: string) => gid.startsWith('fe80') || (isIPv4(gid) && gid.startsWith('a9fe', 24));

/** On RoCE, the GID that reaches furthest: version 2 is routable, and a link-local address is not. */
export function bestGid(gids: readonly Gid[]): Gid | undefined {
  const score = ({ gid, isVersion2 }: Gid) => (isVersion2 ? 4 : 0) + (isLinkLocal(gid) ? 0 : 2) + (isIPv4(gid) ? 1 : 0);
  return gids.toSorted((a, b) => score(b) - score(a))[0];
}

export function whyUnreachable(ours: PortAddress, theirs: VerbsAddress): string | null {
  return (
    whyMalformed(theirs, { lifeline: isLifelineAddress }, 'address') ??
    whyMalformed(theirs.port, PORT_ADDRESS, "port's address") ??
    whyPortsDiffer(ours, theirs.port)
  );
}

export function whyPortsDiffer(ours: PortAddress, theirs: PortAddress): string | null {
  if (ours.link !== theirs.link) return `one port is ${ours.link} and the other ${theirs.link}`;
  if (ours.link === 'RoCE') {
    return isIPv4(ours.gid) === isIPv4(theirs.gid)
      ? null
      : 'one GID is IPv4 and the other IPv6; set transport_verbs_gid_index';
  }
  const [ourSubnet, theirSubnet] = [ours, theirs].map(({ gid }) => gid.slice(0, 16));
  return ourSubnet === theirSubnet ? null : `the ports are on different subnets, ${ourSubnet} and ${theirSubnet}`;
}
