import { Block, readPointer, readString, readUint32 } from '../../framework/platform';
import { readSocketAddress } from '../base/lifeline';
import { FI, LAYOUT } from './abi';
import { structAt } from './library';

/** One answer of `fi_getinfo`. */
export interface ProviderInfo {
  /** The `fi_info` itself. */
  readonly info: number;
  /** With its layers, as in "tcp;ofi_rxm". */
  readonly provider: string;
  readonly fabric: string | null;
  readonly domain: string;
  readonly protocol: number;
  /** For a provider that is addressed by IP. */
  readonly host: string | null;
  readonly hasTextNames: boolean;
  readonly capabilities: bigint;
  readonly mrMode: number;
  readonly keyBytes: number;
  readonly avType: number;
  readonly maxMessage: number;
  readonly injectSize: number;
  readonly receiveDepth: number;
}

const { fi_info: INFO, fi_tx_attr: TX, fi_ep_attr: EP, fi_domain_attr: DOMAIN, fi_fabric_attr: FABRIC } = LAYOUT;

export const isOverTcp = ({ provider }: ProviderInfo) => /^(tcp|net)(;|$)/.test(provider);
export const isNativeTcp = ({ provider }: ProviderInfo) => provider === 'tcp' || provider === 'net';
export const isOverLibibverbs = ({ provider }: ProviderInfo) => /^(efa|verbs)(;|$)/.test(provider);
export const isHostOnly = ({ provider }: ProviderInfo) => provider === 'shm' || provider === 'sm2';

export function sourceAddressOf(info: number): Buffer {
  const { buffer } = Block.at(readPointer(info + INFO.src_addr), readPointer(info + INFO.src_addrlen)).bytes;
  return Buffer.from(buffer);
}

export function readOffer(info: number): ProviderInfo {
  const part = (member: number) => readPointer(info + member);
  const [ep, domain] = [part(INFO.ep_attr), part(INFO.domain_attr)];
  const { view } = structAt(info, INFO.addr_format);
  const format = view.getUint32(INFO.addr_format, true);
  const hasIp = format >= FI.SOCKADDR && format <= FI.SOCKADDR_IN6 && readPointer(info + INFO.src_addr) !== 0;
  return {
    info,
    provider: readString(part(INFO.fabric_attr) + FABRIC.prov_name),
    fabric: readString(part(INFO.fabric_attr) + FABRIC.name),
    domain: readString(domain + DOMAIN.name),
    protocol: readUint32(ep + EP.protocol),
    host: hasIp ? (readSocketAddress(sourceAddressOf(info))?.host ?? null) : null,
    hasTextNames: format === FI.ADDR_STR,
    capabilities: view.getBigUint64(INFO.caps, true),
    mrMode: readUint32(domain + DOMAIN.mr_mode),
    keyBytes: readPointer(domain + DOMAIN.mr_key_size),
    avType: readUint32(domain + DOMAIN.av_type),
    maxMessage: Math.min(readPointer(ep + EP.max_msg_size), Number.MAX_SAFE_INTEGER),
    injectSize: readPointer(part(INFO.tx_attr) + TX.inject_size),
    receiveDepth: readPointer(part(INFO.rx_attr) + LAYOUT.fi_rx_attr.size),
  };
}
