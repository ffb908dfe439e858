import type * as Dns from 'node:dns/promises';
import { BlockList } from 'node:net';

/** The address that `host` names, and whether only this host can reach it. */
export async function resolveHost(host: string): Promise<{ address: string; isLoopback: boolean }> {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a job on one host looks up no name
  const { lookup } = require('node:dns/promises') as typeof Dns;
  const { address, family } = await lookup(host);
  const loopback = new BlockList();
  loopback.addSubnet('127.0.0.0', 8);
  loopback.addAddress('::1', 'ipv6');
  return { address, isLoopback: loopback.check(address, family === 6 ? 'ipv6' : 'ipv4') };
}
