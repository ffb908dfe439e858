import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import {
  encodeMessage,
  launcherAddress,
  receiveMessages,
  type FromRank,
  type ToRank,
} from '../../framework/contracts/launcher';
import { asRankwireError } from '../../framework/errors';
import { LAUNCHER_VERSION_VARIABLES } from '../../framework/peers/wire-version';
import { IS_NATIVE } from '../../framework/platform/support';
import { Fence } from './fence';

const LONGEST_HELLO = 256;

export interface ControlListener {
  onMessage(rank: number, message: FromRank): void;
  onHangUp(rank: number): void;
}

/** Where the ranks call the launcher. Anybody on this host can connect, so a rank first shows the job's token. */
export class ControlServer {
  private readonly token = randomBytes(24).toString('base64url');
  private readonly server = createServer({ noDelay: true }, (socket) => this.admit(socket));
  private readonly sockets = new Set<Duplex>();
  private readonly byRank = new Map<number, Duplex>();
  private readonly exited = new Set<number>();
  /** The one that ranks join now. One that joins again, as under `node --watch`, starts the next. */
  private fence: Fence;

  constructor(
    private readonly size: number,
    private readonly foldsErrors: boolean,
    private readonly listener: ControlListener,
  ) {
    this.fence = new Fence(size);
  }

  /** Gives the variables by which a rank finds it. */
  async listen(jobId: string): Promise<Record<string, string>> {
    const name = IS_NATIVE ? `rankwire-launcher-${jobId}` : '0';
    // Without `exclusive`, a cluster worker would ask its primary for the socket.
    this.server.listen({ ...launcherAddress(name), backlog: this.size + 511, exclusive: true });
    await once(this.server, 'listening').catch((thrown: unknown) => {
      throw asRankwireError(thrown, 'UNAVAILABLE', 'launch: cannot listen for the ranks');
    });
    // A call that cannot be accepted is hung up on, which its rank reports.
    this.server.on('error', () => {});
    const address = IS_NATIVE ? name : String((this.server.address() as AddressInfo).port);
    return { ...LAUNCHER_VERSION_VARIABLES, RANKWIRE_LAUNCHER: address, RANKWIRE_TOKEN: this.token };
  }

  admit(socket: Duplex): void {
    let member: { rank: number; fence: Fence } | null = null;
    this.sockets.add(socket);
    receiveMessages<FromRank>(socket, (message) => {
      member ??= this.join(socket, message);
      const { rank, fence } = member;
      if (message.type === 'fence') fence.arrive(rank, message.values);
      else if (message.type === 'who-is-absent') socket.write(encodeMessage({ type: 'absent', ranks: fence.absent() }));
      else if (message.type === 'leave') fence.lose(rank);
      this.listener.onMessage(rank, message);
    });
    socket.on('data', () => member === null && (socket as Socket).bytesRead > LONGEST_HELLO && socket.destroy());
    socket.on('close', () => {
      this.sockets.delete(socket);
      member?.fence.lose(member.rank);
      if (member && this.byRank.get(member.rank) === socket) this.listener.onHangUp(member.rank);
    });
  }

  send(rank: number, message: ToRank): void {
    this.byRank.get(rank)?.write(encodeMessage(message));
  }

  isInFence(rank: number): boolean {
    return this.fence.hasArrived(rank);
  }

  onExit(rank: number): void {
    this.exited.add(rank);
    this.fence.lose(rank);
  }

  close(): void {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private join(socket: Duplex, hello: FromRank): { rank: number; fence: Fence } {
    // timingSafeEqual throws if the lengths differ, which refuses the caller just as well.
    const isMember = hello.type === 'hello' && timingSafeEqual(Buffer.from(hello.token), Buffer.from(this.token));
    if (!isMember || !(hello.rank < this.size)) throw new Error('not a rank of this job');
    const { rank } = hello;
    if (this.fence.members.has(rank)) {
      this.fence = new Fence(this.size);
      for (const gone of this.exited) this.fence.lose(gone);
    }
    this.fence.members.set(rank, socket);
    this.byRank.set(rank, socket);
    this.send(rank, { type: 'welcome', foldsErrors: this.foldsErrors });
    return { rank, fence: this.fence };
  }
}
