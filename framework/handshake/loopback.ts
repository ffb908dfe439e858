import { lookup } from 'node:dns/promises';
import { BlockList } from 'node:net';

/** The address that `host` names, and whether only this host can reach it. */
export async function resolveHost(host: string): Promise<{ address: string; isLoopback: boolean }> {
  const { address, family } = await lookup(host);
  const loopback = new BlockList();
  loopback.addSubnet('127.0.0.0', 8);
  loopback.addAddress('::1', 'ipv6');
  return { address, isLoopback: loopback.check(address, family === 6 ? 'ipv6' : 'ipv4') };
}
