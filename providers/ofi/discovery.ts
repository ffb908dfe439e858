import { existsSync } from 'node:fs';
import { RankwireError } from '../../framework/errors';
import { Block, readPointer } from '../../framework/platform';
import { API_VERSION, FI, LAYOUT } from './abi';
import { structAt, succeeded, type Libfabric } from './library';
import { isHostOnly, readOffer, type ProviderInfo } from './offer';
import type { OfiParams } from './params';

const { fi_info: INFO, fi_tx_attr: TX, fi_ep_attr: EP, fi_domain_attr: DOMAIN, fi_fabric_attr: FABRIC } = LAYOUT;

const MR_MODES = FI.MR_LOCAL | FI.MR_VIRT_ADDR | FI.MR_ALLOCATED | FI.MR_PROV_KEY | FI.MR_ENDPOINT | FI.MR_HMEM;

/** Providers that need no hardware, the best first. "net" is 1.17's name for what later became the native "tcp". */
const SOFTWARE_PROVIDERS = ['tcp', 'net', 'tcp;ofi_rxm', 'net;ofi_rxm', 'sockets', 'psm3', 'udp;ofi_rxd', 'shm', 'sm2'];

/** efa lists it first. Its sends end near 8 KiB, though with FI_RMA its max_msg_size is that of a put. */
const SHORT_SENDS_FABRIC = 'efa-direct';

const isSoftware = ({ provider }: ProviderInfo) => SOFTWARE_PROVIDERS.includes(provider);
const rankOf = ({ provider }: ProviderInfo) => SOFTWARE_PROVIDERS.indexOf(provider);

/** No ordering is asked for: packets are numbered, because completions may be out of order even under FI_ORDER_SAS. */
function createHints(library: Libfabric, capabilities: bigint, provider: string | null): number {
  const hints = library.dupinfo(0);
  const part = (member: number, lastOffset: number) => structAt(readPointer(hints + member), lastOffset);
  const { view } = structAt(hints, INFO.mode);
  view.setBigUint64(INFO.caps, capabilities, true);
  view.setBigUint64(INFO.mode, FI.CONTEXT | FI.CONTEXT2, true);
  part(INFO.ep_attr, EP.type).view.setInt32(EP.type, FI.EP_RDM, true);
  if (capabilities & FI.RMA) part(INFO.tx_attr, TX.op_flags).view.setBigUint64(TX.op_flags, FI.DELIVERY_COMPLETE, true);
  const domain = part(INFO.domain_attr, DOMAIN.mr_mode).view;
  domain.setInt32(DOMAIN.threading, FI.THREAD_DOMAIN, true);
  domain.setInt32(DOMAIN.resource_mgmt, FI.RM_ENABLED, true);
  domain.setInt32(DOMAIN.mr_mode, MR_MODES, true);
  if (provider) part(INFO.fabric_attr, FABRIC.prov_name).setSize(FABRIC.prov_name, library.strdup(provider));
  return hints;
}

/** The best offer with these capabilities, as a copy that the caller frees. */
function bestOffer(
  library: Libfabric,
  capabilities: bigint,
  provider: string | null,
  fits: (offer: ProviderInfo) => boolean,
) {
  const hints = createHints(library, capabilities, provider);
  const found = Block.allocate(8);
  const result = library.getinfo(Math.min(API_VERSION, library.version()), null, null, 0, hints, found.address);
  library.freeinfo(hints);
  if (result === -FI.ENODATA) return null;
  succeeded(library, result, 'fi_getinfo');
  const offers: ProviderInfo[] = [];
  for (let info = found.getSize(0); info !== 0; info = readPointer(info + INFO.next)) offers.push(readOffer(info));
  const [best] = offers.filter(fits).sort((a, b) => rankOf(a) - rankOf(b));
  const copy = best ? { ...best, info: library.dupinfo(best.info) } : null;
  library.freeinfo(found.getSize(0));
  return copy;
}

/** Chooses the provider and its domain. A provider on the kernel's IP stack must be on one of `hosts`. */
export function discover(library: Libfabric, params: OfiParams, hosts: readonly string[]): ProviderInfo {
  const isNamed = params.provider !== null || /^[^^]/.test(process.env.FI_PROVIDER ?? '');
  // psm3 does not say which address it would use, so it has to be asked for.
  const isOnHosts = ({ host }: ProviderInfo) => (host === null ? isNamed : hosts.includes(host));
  const fits = (offer: ProviderInfo) =>
    offer.fabric !== SHORT_SENDS_FABRIC &&
    (params.domain === null || offer.domain === params.domain) &&
    (!isSoftware(offer) || isHostOnly(offer) || isOnHosts(offer));
  let chosen =
    bestOffer(library, FI.MSG | FI.RMA, params.provider, fits) ?? bestOffer(library, FI.MSG, params.provider, fits);
  if (!chosen) {
    const wanted = `${params.provider ? `provider ${params.provider}` : 'provider'}${params.domain ? ` in domain ${params.domain}` : ''}`;
    throw new RankwireError(
      'UNAVAILABLE',
      `libfabric has no ${wanted} with reliable datagram endpoints for ${hosts.join(', ')}; compare \`fi_info -t FI_EP_RDM\` with transport_ofi_provider, transport_ofi_domain and FI_PROVIDER`,
    );
  }
  const wantsDevice = params.deviceMemory === 'on' || (params.deviceMemory === 'auto' && existsSync('/dev/nvidiactl'));
  const extras = chosen.capabilities & FI.RMA ? [wantsDevice ? FI.HMEM : 0n, params.atomics ? FI.ATOMIC : 0n] : [];
  let capabilities = FI.MSG | FI.RMA;
  for (const extra of extras.filter(Boolean)) {
    // An extra is not worth another provider: asking tcp for atomics would put a slower layer on top of it.
    const { provider, domain, host }: ProviderInfo = chosen;
    const isSame = (offer: ProviderInfo) =>
      fits(offer) && offer.provider === provider && offer.domain === domain && offer.host === host;
    const richer = bestOffer(library, capabilities | extra, provider, isSame);
    if (!richer) continue;
    library.freeinfo(chosen.info);
    chosen = richer;
    capabilities |= extra;
  }
  // Only puts wait for delivery, and they say so themselves.
  structAt(readPointer(chosen.info + INFO.tx_attr), TX.op_flags).setSize(TX.op_flags, 0);
  return { ...chosen, capabilities: chosen.capabilities & capabilities };
}
