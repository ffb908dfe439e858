import { once } from 'node:events';
import { fstatSync } from 'node:fs';
import { connect, Socket } from 'node:net';
import { inspect } from 'node:util';
import {
  encodeMessage,
  INHERITED_FD,
  launcherAddress,
  receiveMessages,
  type FromRank,
  type LauncherLink,
  type ToRank,
} from '../../../framework/contracts/launcher';
import { messageOf, RankwireError } from '../../../framework/errors';
import { endedBeforeJoining, missingValue } from '../base/fence';

/** A rank's side of `rankwire run`. Its socket outlives the runtime, since how the process ends is still to be told. */
export class LauncherClient implements LauncherLink {
  onQuery = () => this.send({ type: 'pending', waits: [] });
  /** By rank. A fence brings them all, so that `get` need not wait. */
  private readonly values: Record<string, string>[] = [];
  private unsent: Record<string, string> = {};
  private endFence: (error?: RankwireError) => void = () => {};
  private onAbsent: (ranks: readonly number[]) => void = () => {};

  static async connect(rank: number): Promise<LauncherClient> {
    const client = new LauncherClient(await openSocket());
    client.send({ type: 'hello', rank, token: process.env.RANKWIRE_TOKEN ?? '' });
    return client;
  }

  private constructor(private readonly socket: Socket) {
    receiveMessages<ToRank>(socket.unref(), (message) => this.receive(message));
    socket.on('close', () => {
      this.endFence(launcherLost('it hung up'));
      this.onAbsent([]);
    });
    process.on('exit', () => this.send({ type: 'leave' }));
  }

  send(message: FromRank): void {
    this.socket.write(encodeMessage(message));
  }

  put(key: string, value: string): void {
    this.unsent[key] = value;
  }

  /** The caller keeps the event loop alive. */
  fence(): Promise<void> {
    if (this.socket.destroyed) return Promise.reject(launcherLost('it hung up'));
    this.send({ type: 'fence', values: this.unsent });
    this.unsent = {};
    return new Promise((resolve, reject) => (this.endFence = (error) => (error ? reject(error) : resolve())));
  }

  get(rank: number, key: string): string {
    const value = this.values[rank]?.[key];
    if (value === undefined) throw missingValue('local', rank, key);
    return value;
  }

  findAbsent(): Promise<readonly number[]> {
    this.socket.ref();
    this.send({ type: 'who-is-absent' });
    return new Promise<readonly number[]>((resolve) => (this.onAbsent = resolve)).finally(() => this.socket.unref());
  }

  private receive(message: ToRank): void {
    switch (message.type) {
      case 'welcome':
        if (message.foldsErrors) process.on('uncaughtExceptionMonitor', (error) => this.handOver(error));
        return;
      case 'fenced':
        message.values.forEach((values, rank) => Object.assign((this.values[rank] ??= {}), values));
        return this.endFence();
      case 'fence-failed':
        return this.endFence(endedBeforeJoining('local', `rank ${message.lost}`));
      case 'absent':
        return this.onAbsent(message.ranks);
      case 'query':
        return this.onQuery();
    }
  }

  /** One failure makes every other rank throw `PEER_LOST`, and their traces would bury the one that matters. */
  private handOver(error: unknown): void {
    const isHandled = process.listenerCount('uncaughtException') > 0 || process.hasUncaughtExceptionCaptureCallback();
    if (isHandled || !(error instanceof RankwireError) || error.code !== 'PEER_LOST') return;
    process.once('uncaughtException', () => {
      this.send({ type: 'peer-lost', message: error.message, trace: inspect(error) });
      process.exit(1);
    });
  }
}

/** npm and tsx close the inherited socket, and the listening one may be hidden by a network namespace, or full. */
async function openSocket(): Promise<Socket> {
  const socket = connect({ ...launcherAddress(process.env.RANKWIRE_LAUNCHER ?? ''), noDelay: true });
  try {
    await once(socket, 'connect');
    return socket;
  } catch (thrown) {
    const hasInherited = process.platform === 'linux' && !process.channel && fstatSync(INHERITED_FD).isSocket();
    if (hasInherited) return new Socket({ fd: INHERITED_FD });
    throw launcherLost(messageOf(thrown));
  }
}

function launcherLost(why: string): RankwireError {
  const advice = 'for a world of one, call init({ job: false })';
  return new RankwireError('UNREACHABLE', `bootstrap local: cannot reach the launcher (${why}); ${advice}`);
}
