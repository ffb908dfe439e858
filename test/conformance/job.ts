import { mkdtempSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { launch, type LaunchOptions, type RankResult } from '../../index';
import { openControl, type Command, type FromRank, type RankSettings, type Reply, type ToRank } from './control';

export interface JobSettings extends Omit<RankSettings, 'socket'>, Pick<LaunchOptions, 'size' | 'params' | 'env'> {
  /** `node` and its options, after any wrapper. */
  readonly command: readonly string[];
}

const OUTPUT_SHOWN = 4000;

/** The suite's hold on one job. Each method throws, with the job ended and its output attached, if the job misbehaves. */
export class Job {
  private readonly living = new Map<number, (message: ToRank) => void>();
  private readonly departed = new Set<number>();
  private readonly meeting = new Map<number, unknown>();
  private readonly replies = new Map<number, Reply>();
  private readonly stop = new AbortController();
  private readonly exits: Promise<readonly RankResult[]>;
  private readonly ranks: number[];
  private ended = false;
  private onChange = () => {};

  constructor({ size, params, env, command: [command, ...nodeArgs], ...rankSettings }: JobSettings) {
    const folder = mkdtempSync(join(tmpdir(), 'rankwire-conform-'));
    const settings: RankSettings = { ...rankSettings, socket: join(folder, 'control') };
    const server = createServer((socket) => this.admit(socket)).listen(settings.socket);
    const args = [...nodeArgs, join(__dirname, 'rank.js'), JSON.stringify(settings)];
    const { signal } = this.stop;
    this.ranks = Array.from({ length: size }, (_, rank) => rank);
    this.exits = launch({ size, params, env, command, args, signal, keepGoing: true, capture: true, killTimeout: 200 })
      .then(({ ranks }) => ranks)
      .finally(() => {
        server.close();
        rmSync(folder, { recursive: true, force: true });
        this.ended = true;
        this.onChange();
      });
    // A failure to launch is thrown by whichever method next waits.
    this.exits.catch(() => {});
  }

  async started(timeout: number): Promise<void> {
    const absent = () => this.ranks.filter((rank) => !this.living.has(rank));
    if (!(await this.until(() => this.ended || absent().length === 0, timeout)) || this.ended) {
      await this.fail(`init() did not succeed on rank ${absent().join(', ')}`);
    }
  }

  /** Gives every rank a command, and returns the replies of those that did not depart. */
  async ask(command: Command, timeout: number, departing: readonly number[] = []): Promise<Reply[]> {
    this.replies.clear();
    for (const send of this.living.values()) send(command);
    const silent = () => [...this.living.keys()].filter((rank) => !this.replies.has(rank)).sort();
    const problem = () => {
      const dead = [...this.departed].find((rank) => !departing.includes(rank) && !this.replies.has(rank));
      if (dead !== undefined) return `rank ${dead} ended unexpectedly`;
      const failed = [...this.replies].find(([, { error }]) => error);
      return failed && `rank ${failed[0]}: ${failed[1].error}`;
    };
    if (!(await this.until(() => Boolean(problem()) || silent().length === 0, timeout))) {
      const stuck = silent().filter((rank) => !this.meeting.has(rank));
      await this.fail(`hung: rank ${(stuck.length ? stuck : silent()).join(', ')} did not finish in ${timeout} ms`);
    }
    const found = problem();
    if (found) await this.fail(found);
    return [...this.replies.values()];
  }

  /** Has every rank close its runtime, after which it must exit by itself. */
  async end(timeout: number, departing: readonly number[] = []): Promise<readonly RankResult[]> {
    await this.ask({ type: 'end' }, timeout, departing);
    if (!(await this.until(() => this.ended, timeout))) await this.fail('a process with nothing to do did not exit');
    const exits = await this.exits;
    const failed = exits.find(({ rank, status }) => status !== 0 && !departing.includes(rank));
    if (failed) await this.fail(`rank ${failed.rank} did not exit cleanly`);
    return exits;
  }

  private admit(socket: Socket): void {
    let rank: number;
    const send = openControl<FromRank, ToRank>(socket, (message) => {
      if (message.type === 'hello') this.living.set((rank = message.rank), send);
      else if (message.type === 'meet') this.meeting.set(rank, message.value);
      else this.replies.set(rank, message);
      this.update();
    });
    socket.on('close', () => {
      if (this.living.delete(rank)) this.departed.add(rank);
      this.update();
    });
  }

  private update(): void {
    if (this.meeting.size > 0 && [...this.living.keys()].every((rank) => this.meeting.has(rank))) {
      const values = this.ranks.map((rank) => this.meeting.get(rank));
      this.meeting.clear();
      for (const send of this.living.values()) send({ type: 'met', values });
    }
    this.onChange();
  }

  private until(condition: () => boolean, timeout: number): Promise<boolean> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, timeout, false);
      this.onChange = () => {
        if (!condition()) return;
        clearTimeout(timer);
        resolve(true);
      };
      this.onChange();
    });
  }

  private async fail(problem: string): Promise<never> {
    this.stop.abort();
    const notes = (await this.exits)
      .filter(({ status, signal, stdout, stderr }) => stdout || stderr || (status !== 0 && signal !== 'SIGTERM'))
      .map(({ rank, code, signal, stdout, stderr }) => {
        return `--- rank ${rank} (${signal ?? `exit status ${code}`})\n${(stdout + stderr).slice(-OUTPUT_SHOWN)}`;
      });
    throw new Error([problem, ...notes].join('\n'));
  }
}
