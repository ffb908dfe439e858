import { integerIn, isString, matching, optional, whyMalformed, type FieldGuards } from '../../framework/peers/guards';
import { isLifelineAddress, type LifelineAddress } from '../base/lifeline';

export interface OfiAddress {
  readonly provider: string;
  readonly protocol: number;
  /** For a provider that stays within a host. */
  readonly host: string | null;
  readonly pid?: number;
  readonly lifelines: LifelineAddress;
}

const ADDRESS: FieldGuards<OfiAddress> = {
  provider: matching(/^[!-~]+$/),
  protocol: integerIn(0, 2 ** 32 - 1),
  host: (value) => value === null || isString(value),
  pid: optional(integerIn(0)),
  lifelines: isLifelineAddress,
};

export function whyUnreachable(ours: OfiAddress, theirs: OfiAddress): string | null {
  const flaw = whyMalformed(theirs, ADDRESS, 'address');
  if (flaw !== null) return flaw;
  const { provider, protocol, host } = theirs;
  if (provider !== ours.provider || protocol !== ours.protocol) {
    return `libfabric's provider is ${ours.provider} (protocol ${ours.protocol}) here, but ${provider} (protocol ${protocol}) there; use one version of libfabric and one transport_ofi_provider`;
  }
  if (host !== ours.host) return `libfabric's provider ${provider} does not reach other hosts`;
  // Two endpoints of one process share a mapping, and the first to close unmaps it under the other.
  const isOwnProcess = host !== null && theirs.pid === ours.pid;
  return isOwnProcess ? `libfabric's provider ${provider} cannot join two runtimes of one process` : null;
}
