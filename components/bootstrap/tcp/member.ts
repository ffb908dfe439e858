import { MAX_TIMER_MS } from '../../../framework/arguments';
import type { Sockets } from '../../../framework/contracts/sockets';
import { asRankwireError, type RankwireError } from '../../../framework/errors';
import { authenticateAsCaller } from '../../../framework/handshake/authenticate';
import { HandshakeSocket } from '../../../framework/handshake/handshake-socket';
import { isBoolean, recordOf } from '../../../framework/peers/guards';
import { endedBeforeJoining } from '../base/fence';
import { TcpBootstrapModule } from './module';
import { awaitAnswers, expect, LOSS_TIMEOUT_MS, timedOut, type Abort, type Values } from './protocol';

/** Rank 0 has this long after our deadline to say who is missing. */
const GRACE_MS = 1000;
/** A host that is not up yet may drop a call, and the kernel would repeat it ever more seldom. */
const CALL_TIMEOUT_MS = 5000;

const isWelcome = recordOf<{ singleHost: boolean }>({ singleHost: isBoolean });

/** Any rank but 0. */
export class Member extends TcpBootstrapModule {
  private socket: HandshakeSocket | undefined;
  private nextValues: Promise<Values> | undefined;

  /** One call to rank 0, which is answered once every rank has called. */
  async join(sockets: Sockets): Promise<void> {
    const { host, port, rank, size, token, realm, deadline } = this.job;
    const label = `rank 0 at ${host}:${port}`;
    const timeLeftMs = () => Math.ceil(Math.min(Math.max(deadline - performance.now(), 0), MAX_TIMER_MS - GRACE_MS));
    const cancellation = new AbortController();
    let timer = setTimeout(() => cancellation.abort(), Math.min(timeLeftMs() + GRACE_MS, CALL_TIMEOUT_MS));
    try {
      const stream = await sockets.connect({ host, port }, cancellation.signal);
      stream.setLossTimeout(LOSS_TIMEOUT_MS);
      const socket = new HandshakeSocket(stream, label);
      this.socket = socket;
      clearTimeout(timer);
      timer = setTimeout(() => socket.abort(timedOut(this.job, `${label} did not answer`)), timeLeftMs() + GRACE_MS);
      await authenticateAsCaller(socket, token);
      socket.send({ rank, size, realm, timeLeftMs: timeLeftMs() });
      this.singleHost = (await expect(socket, isWelcome)).singleHost;
      this.nextValues = this.expectValues(socket);
    } catch (thrown) {
      this.close();
      throw asRankwireError(thrown, 'UNREACHABLE', `cannot reach ${label}`);
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    this.socket?.end();
  }

  protected async allgather({ values }: Values): Promise<Values[]> {
    const socket = this.socket!;
    const all = [];
    socket.send({ values });
    try {
      while (all.length < this.size) {
        all.push(await this.nextValues!);
        this.nextValues = this.expectValues(socket);
      }
      return all;
    } catch (thrown) {
      throw (thrown as RankwireError).code === 'PEER_LOST' ? thrown : endedBeforeJoining('tcp', 'rank 0');
    }
  }

  protected spread(abort: Abort): void {
    this.socket!.send({ ...abort });
    awaitAnswers([this.socket!]);
  }
}
