import { MAX_TIMER_MS } from '../../../framework/arguments';
import type { ByteStream, Sockets, StreamListener } from '../../../framework/contracts/sockets';
import { messageOf, RankwireError } from '../../../framework/errors';
import { authenticateAsListener } from '../../../framework/handshake/authenticate';
import { HandshakeSocket, lineOf, refused } from '../../../framework/handshake/handshake-socket';
import type { Logger } from '../../../framework/logger';
import {
  expect,
  isApplication,
  isValues,
  LOSS_TIMEOUT_MS,
  lost,
  TcpBootstrapModule,
  timedOut,
  verdictOf,
} from './protocol';
import type { Application, Job, Values } from './protocol';

/** Beyond one for each rank, this many callers may be unproven. One more displaces the oldest, which calls again. */
const MAX_STRANGERS = 512;
const MAX_WARNINGS = 16;
const MOST_RANKS_NAMED = 32;
const TOKEN_ADVICE = 'give every rank the same bootstrap_tcp_token';

interface Member {
  readonly socket: HandshakeSocket;
  readonly realm: string;
  /** Asked for at once, so that a hang-up shows. */
  nextValues: Promise<Values>;
}

/** Rank 0. It goes on listening for the life of its runtime, to tell a doubled rank that it is one. */
export class Root extends TcpBootstrapModule {
  private listener: StreamListener | undefined;
  private readonly strangers = new Set<HandshakeSocket>();
  private readonly members = new Map<number, Member>();
  private readonly warnings = new Set<string>();
  private isComplete = false;
  private onComplete = () => {};

  constructor(
    job: Job,
    private readonly log: Logger,
  ) {
    super(job);
  }

  async listen(sockets: Sockets, ip: string): Promise<void> {
    const onAccept = (stream: ByteStream, from: string) => void this.receive(stream, from);
    this.listener = await sockets.listen({ host: ip, port: this.job.port }, onAccept);
  }

  /** Waits until every rank has called. */
  async gather(): Promise<void> {
    const { job } = this;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.onComplete = resolve;
      timer = setTimeout(resolve, Math.min(job.deadline - performance.now(), MAX_TIMER_MS));
      this.checkComplete();
    });
    clearTimeout(timer);
    if (!this.isComplete) await this.failAll(timedOut(job, `${this.nameMissing()} did not join`));
  }

  close(): void {
    this.listener?.close();
    for (const socket of this.strangers) socket.end();
    for (const { socket } of this.members.values()) socket.end();
  }

  protected async allgather(mine: Values): Promise<Values[]> {
    const others = Array.from({ length: this.size - 1 }, (_, index) =>
      this.members.get(index + 1)!.nextValues.catch(() => Promise.reject(lost(index + 1))),
    );
    const all = [mine, ...(await Promise.all(others).catch((error) => this.failAll(error)))];
    for (const member of this.members.values()) member.nextValues = expectValues(member.socket);
    await this.broadcast(Buffer.concat(all.map(({ values }) => lineOf({ values }))));
    return all;
  }

  private async receive(stream: ByteStream, from: string): Promise<void> {
    stream.setLossTimeout(LOSS_TIMEOUT_MS);
    const socket = new HandshakeSocket(stream, `the caller at ${from}`);
    this.strangers.add(socket);
    if (this.strangers.size > MAX_STRANGERS + this.size) this.displaceStranger();
    let hasSaidHello = false;
    try {
      await authenticateAsListener(socket, this.job.token, TOKEN_ADVICE, () => (hasSaidHello = true));
      this.admit(socket, await expect(socket, isApplication));
    } catch (thrown) {
      if (hasSaidHello) this.warnOnce(messageOf(thrown), socket.label);
      socket.send(verdictOf(thrown as RankwireError));
      socket.end();
    } finally {
      this.strangers.delete(socket);
    }
  }

  private admit(socket: HandshakeSocket, { rank, size, realm, patienceMs }: Application): void {
    if (size !== this.size || rank >= size) {
      throw refused(`rank ${rank} has bootstrap_tcp_size = ${size}, but rank 0 has ${this.size}`);
    }
    if (this.members.has(rank))
      throw refused(`rank ${rank} has joined already; give each process its own bootstrap_tcp_rank`);
    const member = { socket, realm, nextValues: expectValues(socket) };
    this.members.set(rank, member);
    // Until the job is complete, a rank may leave and be started again.
    const dismiss = () => {
      if (this.isComplete || this.members.get(rank) !== member) return;
      socket.send(verdictOf(new RankwireError('TIMEOUT', `${this.nameMissing()} did not join`)));
      socket.end();
      this.members.delete(rank);
    };
    setTimeout(dismiss, Math.min(patienceMs, MAX_TIMER_MS)).unref();
    member.nextValues.catch(dismiss);
    this.checkComplete();
  }

  private checkComplete(): void {
    if (this.isComplete || this.members.size < this.size - 1) return;
    this.isComplete = true;
    this.singleHost = [...this.members.values()].every(({ realm }) => realm === this.job.realm);
    for (const { socket } of this.members.values()) socket.send({ singleHost: this.singleHost });
    this.onComplete();
  }

  private async broadcast(lines: Buffer): Promise<void> {
    const sockets = [...this.members.values()].map(({ socket }) => socket);
    for (const socket of sockets) socket.sendLines(lines);
    await Promise.all(sockets.map((socket) => socket.flushed()));
  }

  private async failAll(error: RankwireError): Promise<never> {
    await this.broadcast(lineOf(verdictOf(error)));
    throw error;
  }

  private nameMissing(): string {
    const missing = [];
    for (let rank = 1; rank < this.size; rank++) if (!this.members.has(rank)) missing.push(rank);
    const more = missing.length > MOST_RANKS_NAMED ? ` and ${missing.length - MOST_RANKS_NAMED} more` : '';
    return `${missing.length === 1 ? 'rank' : 'ranks'} ${missing.slice(0, MOST_RANKS_NAMED).join(', ')}${more}`;
  }

  private displaceStranger(): void {
    const [oldest] = this.strangers;
    this.strangers.delete(oldest);
    oldest.send({ refusal: 'too many callers are waiting', busy: true });
    oldest.end();
  }

  private warnOnce(problem: string, label: string): void {
    const kind = problem.replace(label, '');
    if (this.warnings.has(kind) || this.warnings.size === MAX_WARNINGS) return;
    this.warnings.add(kind);
    this.log.warn(`turned a caller away: ${problem}`);
  }
}

/** After the last fence nobody awaits it. */
function expectValues(socket: HandshakeSocket): Promise<Values> {
  const values = expect(socket, isValues);
  values.catch(() => {});
  return values;
}
