import { spawn } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { IS_NATIVE } from '../../framework/platform/support';
import { readOrEmpty } from '../../framework/platform/system-files';

/** On Windows a rank is a single process, and libuv's job object ends it with the launcher. */
export const HAS_PROCESS_GROUPS = process.platform !== 'win32';

// Remembers the last line it read, and kills those groups when its input ends: the kernel ends it however we die.
const WATCHDOG = 'while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -s KILL -- $groups';
const EMPTY_CHECK_MS = 20;

interface ProcessGroup {
  state: 'running' | 'ending' | 'killed';
  killer?: NodeJS.Timeout;
}

/** The process groups of a job's ranks, by their leaders. None outlives this process, even if it is killed. */
export class ProcessGroups {
  private readonly groups = new Map<number, ProcessGroup>();
  private nextScan: Promise<Set<number> | null> | null = null;
  private readonly watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'rankwire-watchdog'], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
    env: {},
  });

  constructor(private readonly killTimeout: number) {
    // In an image without a shell, jobs still run; they only lack this protection.
    this.watchdog.on('error', () => {});
    this.watchdog.stdin?.on('error', () => {});
  }

  add(leader: number): void {
    this.groups.set(leader, { state: 'running' });
    this.updateWatchdog();
  }

  isEnding(leader: number): boolean {
    return this.groups.get(leader)?.state !== 'running';
  }

  /** Sends `signal` unless the group is ending already, and SIGKILL after the kill timeout. */
  end(leader: number, signal: NodeJS.Signals): void {
    const group = this.groups.get(leader);
    if (!group || (group.state !== 'running' && signal !== 'SIGKILL')) return;
    group.state = signal === 'SIGKILL' ? 'killed' : 'ending';
    group.killer ??= setTimeout(() => this.end(leader, 'SIGKILL'), this.killTimeout);
    signalGroup(leader, signal);
  }

  /**
   * Kills what an ended leader has left running. If the group was told to end, that gets the rest of its time first:
   * a shell dies of SIGTERM at once, while the program behind it may be tidying up.
   */
  async remove(leader: number): Promise<void> {
    const group = this.groups.get(leader)!;
    if (HAS_PROCESS_GROUPS) {
      let isAlive = true;
      while (isAlive && group.state === 'ending') isAlive = signalGroup(leader, 0) && (await this.isAliveSoon(leader));
      signalGroup(leader, 'SIGKILL');
    }
    clearTimeout(group.killer);
    this.groups.delete(leader);
    this.updateWatchdog();
  }

  signalGroups(signal: NodeJS.Signals): void {
    for (const leader of this.groups.keys()) signalGroup(leader, signal);
  }

  /** Spares the leaders that have no handler for `signal`, and would die of it. */
  signalListeners(signal: NodeJS.Signals): void {
    for (const leader of this.groups.keys()) if (catches(leader, signal)) send(leader, signal);
  }

  signalLeaders(signal: NodeJS.Signals): void {
    for (const leader of this.groups.keys()) send(leader, signal);
  }

  close(): void {
    this.watchdog.stdin?.end();
  }

  /** Orphans that have ended stay in their group until init reaps them, which in a container may be never. */
  private async isAliveSoon(leader: number): Promise<boolean> {
    this.nextScan ??= sleep(EMPTY_CHECK_MS).then(() => {
      this.nextScan = null;
      return IS_NATIVE ? livingGroups() : null;
    });
    return (await this.nextScan)?.has(leader) ?? true;
  }

  private updateWatchdog(): void {
    this.watchdog.stdin?.write(`${[...this.groups.keys()].map((leader) => -leader).join(' ')}\n`);
  }
}

function signalGroup(leader: number, signal: NodeJS.Signals | 0): boolean {
  return HAS_PROCESS_GROUPS ? send(-leader, signal) : send(leader, 'SIGKILL');
}

/** False if it has ended already. */
function send(target: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(target, signal);
  } catch {
    return false;
  }
}

function livingGroups(): Set<number> {
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  // After the command's name come the state, the parent and the group.
  return new Set(pids.map((pid) => Number(/\) [^Z] \d+ (\d+) [^)]*$/.exec(readOrEmpty(`/proc/${pid}/stat`))?.[1])));
}

function catches(pid: number, signal: NodeJS.Signals): boolean {
  const mask = /^SigCgt:\s*(\w+)/m.exec(IS_NATIVE ? readOrEmpty(`/proc/${pid}/status`) : '')?.[1] ?? '0';
  return (BigInt(`0x${mask}`) & (1n << BigInt(constants.signals[signal] - 1))) !== 0n;
}
