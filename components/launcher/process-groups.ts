import { spawn } from 'node:child_process';

// Remembers the last line it read, and kills those groups when its input ends: the kernel ends it however we die.
const WATCHDOG = 'while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -s KILL -- $groups';

/** The process groups of a job's ranks. None outlives this process, even if it is killed. */
export class ProcessGroups {
  private readonly leaders = new Set<number>();
  private readonly watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'rankwire-watchdog'], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
    env: {},
  });

  constructor() {
    // In an image without a shell, jobs still run; they only lack this protection.
    this.watchdog.on('error', () => {});
    this.watchdog.stdin?.on('error', () => {});
  }

  add(leader: number): void {
    this.leaders.add(leader);
    this.updateWatchdog();
  }

  /** Kills whatever an ended rank left running in its group. */
  remove(leader: number): void {
    send(-leader, 'SIGKILL');
    this.leaders.delete(leader);
    this.updateWatchdog();
  }

  signalGroups(signal: NodeJS.Signals): void {
    for (const leader of this.leaders) send(-leader, signal);
  }

  signalLeaders(signal: NodeJS.Signals): void {
    for (const leader of this.leaders) send(leader, signal);
  }

  close(): void {
    this.watchdog.stdin?.end();
  }

  private updateWatchdog(): void {
    this.watchdog.stdin?.write(`${[...this.leaders].map((leader) => -leader).join(' ')}\n`);
  }
}

function send(target: number, signal: NodeJS.Signals): void {
  try {
    process.kill(target, signal);
  } catch {
    // It has already ended.
  }
}
