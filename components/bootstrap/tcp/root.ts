import { MAX_TIMER_MS } from '../../../framework/arguments';
import type { ByteStream, Sockets, StreamListener } from '../../../framework/contracts/sockets';
import { messageOf, RankwireError } from '../../../framework/errors';
import { authenticateAsListener } from '../../../framework/handshake/authenticate';
import { HandshakeSocket, lineOf, refused } from '../../../framework/handshake/handshake-socket';
import { RefusalLog } from '../../../framework/handshake/refusal-log';
import type { Logger } from '../../../framework/logger';
import { WrongWireVersion } from '../../../framework/peers/wire-version';
import { nameRanks } from '../../../framework/rank-list';
import { endedBeforeJoining } from '../base/fence';
import { TcpBootstrapModule } from './module';
import { awaitAnswers, expect, isJoinRequest, LOSS_TIMEOUT_MS, timedOut, failureOf } from './protocol';
import type { Abort, JoinRequest, Job, Values } from './protocol';

/** Beyond one for each rank, this many callers may be unproven. One more displaces the oldest, which calls again. */
const MAX_STRANGERS = 512;
const TOKEN_ADVICE = 'give every rank the same bootstrap_tcp_token';

interface JoinedRank {
  readonly socket: HandshakeSocket;
  readonly realm: string;
  /** Asked for at once, so that a hang-up shows. */
  nextValues: Promise<Values>;
}

/** Rank 0. It goes on listening for the life of its runtime, to pass on an abort and to refuse a doubled rank. */
export class Root extends TcpBootstrapModule {
  private listener: StreamListener | undefined;
  private readonly strangers = new Set<HandshakeSocket>();
  private readonly members = new Map<number, JoinedRank>();
  private readonly refusals: RefusalLog;
  private isComplete = false;
  private onComplete = () => {};

  constructor(job: Job, log: Logger) {
    super(job);
    this.refusals = new RefusalLog(log.warn);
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
    for (const socket of [...this.strangers, ...this.sockets()]) socket.end();
  }

  protected async allgather(mine: Values): Promise<Values[]> {
    const others = Array.from({ length: this.size - 1 }, (_, index) =>
      this.members
        .get(index + 1)!
        .nextValues.catch(() => Promise.reject(endedBeforeJoining('tcp', `rank ${index + 1}`))),
    );
    const all = [mine, ...(await Promise.all(others).catch((error) => this.failAll(error)))];
    for (const member of this.members.values()) member.nextValues = this.expectValues(member.socket);
    await this.broadcast(Buffer.concat(all.map(({ values }) => lineOf({ values }))));
    return all;
  }

  protected spread(abort: Abort): void {
    for (const socket of this.sockets()) socket.send({ ...abort });
    awaitAnswers(this.sockets());
  }

  protected override exitOn(abort: Abort): void {
    this.spread(abort);
    super.exitOn(abort);
  }

  private sockets(): HandshakeSocket[] {
    return [...this.members.values()].map(({ socket }) => socket);
  }

  private async receive(stream: ByteStream, from: string): Promise<void> {
    stream.setLossTimeout(LOSS_TIMEOUT_MS);
    const socket = new HandshakeSocket(stream, `the caller at ${from}`);
    this.strangers.add(socket);
    if (this.strangers.size > MAX_STRANGERS + this.size) this.displaceStranger();
    let hasSaidHello = false;
    try {
      await authenticateAsListener(socket, this.job.token, TOKEN_ADVICE, () => (hasSaidHello = true));
      this.admit(socket, await expect(socket, isJoinRequest));
    } catch (thrown) {
      if (hasSaidHello || thrown instanceof WrongWireVersion) this.refusals.add(messageOf(thrown), socket.label);
      socket.send(failureOf(thrown as RankwireError));
      socket.end();
    } finally {
      this.strangers.delete(socket);
    }
  }

  private admit(socket: HandshakeSocket, { rank, size, realm, timeLeftMs }: JoinRequest): void {
    if (size !== this.size || rank >= size) {
      throw refused(`rank ${rank} has bootstrap_tcp_size = ${size}, but rank 0 has ${this.size}`);
    }
    if (this.members.has(rank))
      throw refused(`rank ${rank} has joined already; give each process its own bootstrap_tcp_rank`);
    const member = { socket, realm, nextValues: this.expectValues(socket) };
    this.members.set(rank, member);
    // Until the job is complete, a rank may leave and be started again.
    const dismiss = () => {
      if (this.isComplete || this.members.get(rank) !== member) return;
      socket.send(failureOf(new RankwireError('TIMEOUT', `${this.nameMissing()} did not join`)));
      socket.end();
      this.members.delete(rank);
    };
    setTimeout(dismiss, Math.min(timeLeftMs, MAX_TIMER_MS)).unref();
    member.nextValues.catch(dismiss);
    this.checkComplete();
  }

  private checkComplete(): void {
    if (this.isComplete || this.members.size < this.size - 1) return;
    this.isComplete = true;
    this.singleHost = [...this.members.values()].every(({ realm }) => realm === this.job.realm);
    for (const socket of this.sockets()) socket.send({ singleHost: this.singleHost });
    this.onComplete();
  }

  private async broadcast(lines: Buffer): Promise<void> {
    const sockets = this.sockets();
    for (const socket of sockets) socket.sendLines(lines);
    await Promise.all(sockets.map((socket) => socket.flushed()));
  }

  private async failAll(error: RankwireError): Promise<never> {
    await this.broadcast(lineOf(failureOf(error)));
    throw error;
  }

  private nameMissing(): string {
    return nameRanks([...Array(this.size).keys()].filter((rank) => rank > 0 && !this.members.has(rank)));
  }

  private displaceStranger(): void {
    const [oldest] = this.strangers;
    this.strangers.delete(oldest);
    oldest.send({ refusal: 'too many callers are waiting', busy: true });
    oldest.end();
  }
}
