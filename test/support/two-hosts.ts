import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { join } from 'node:path';

export const missingNamespaces = () =>
  spawnSync('unshare', ['--net', '--uts', 'ip', 'link', 'add', 'type', 'veth']).status !== 0 &&
  'network namespaces need root and iproute2';

/**
 * Two hosts made of network and UTS namespaces, joined by two links: `admin` for the launcher and `data` for the job.
 * They have no other route, and vanish with the processes that hold them.
 */
export async function createTwoHosts() {
  const holders = ['alpha', 'beta'].map((name) =>
    spawn('unshare', ['--net', '--uts', 'sh', '-c', `hostname ${name} && ip link set lo up; echo; exec cat`]),
  );
  await Promise.all(holders.map(({ stdout }) => once(stdout, 'data')));
  const enter = (host: number) => ['nsenter', '--target', String(holders[host].pid), '--net', '--uts'];
  const ip = (host: number, command: string) =>
    execFileSync('nsenter', [...enter(host).slice(1), 'ip', ...command.split(' ')]);

  // As on hosts that run containers: a first interface that has the same address everywhere, and leads nowhere.
  for (const host of [0, 1]) {
    ip(host, 'link add name bridge0 up type veth peer name container0');
    ip(host, 'link set dev container0 up');
    ip(host, 'address add 172.17.0.1/16 dev bridge0');
  }
  for (const [link, subnet] of [
    ['admin', '10.77.0'],
    ['data', '10.77.1'],
  ]) {
    ip(0, `link add name ${link} type veth peer name ${link} netns ${holders[1].pid}`);
    for (const host of [0, 1]) {
      ip(host, `address add ${subnet}.${host + 1}/24 dev ${link}`);
      ip(host, `link set dev ${link} up`);
    }
  }

  // The kernel reports a link as running up to a second late, and Node lists only running ones.
  const linksUp = (host: number) => String(ip(host, '-brief address')).match(/^(admin|data|bridge0)\S* +UP/gm)?.length;
  while (linksUp(0) !== 3 || linksUp(1) !== 3) await setTimeout(50);

  // Stands in for ssh, and like it passes on no environment.
  const folder = mkdtempSync(join(tmpdir(), 'rankwire-hosts-'));
  const remoteShell = join(folder, 'remote-shell');
  const script = [
    '#!/bin/sh',
    'while [ "${1#-}" != "$1" ]; do shift; done',
    `case $1 in 10.77.0.1) enter="${enter(0).join(' ')}" ;; 10.77.0.2) enter="${enter(1).join(' ')}" ;; *) exit 255 ;; esac`,
    'shift',
    'exec $enter env -i PATH="$PATH" HOME="$HOME" sh -c "$*"',
  ];
  writeFileSync(remoteShell, script.join('\n'), { mode: 0o755 });

  return {
    onFirstHost: enter(0),
    onSecondHost: enter(1),
    remoteShell,
    /** The host list for a launcher. */
    slots: (ranksEach: number) => `10.77.0.1:${ranksEach},10.77.0.2:${ranksEach}`,
    close() {
      for (const holder of holders) holder.stdin.end();
      rmSync(folder, { recursive: true });
    },
  };
}
