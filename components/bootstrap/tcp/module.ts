import type { BootstrapModule } from '../../../framework/contracts/bootstrap';
import type { HandshakeSocket } from '../../../framework/handshake/handshake-socket';
import { printDiagnostic } from '../../../framework/logger';
import { missingValue } from '../base/fence';
import { expect, isValues, type Abort, type Job, type Values } from './protocol';

/** What rank 0 and the others have in common. */
export abstract class TcpBootstrapModule implements BootstrapModule {
  readonly rank: number;
  readonly size: number;
  singleHost = false;
  private unpublished: Record<string, string> = {};
  private readonly published = new Map<string, string>();

  constructor(protected readonly job: Job) {
    this.rank = job.rank;
    this.size = job.size;
  }

  /** Gives every rank's, in order. */
  protected abstract allgather(mine: Values): Promise<Values[]>;
  /** Tells the other ranks, and gives them a moment to act on it before they see this one gone. */
  protected abstract spread(abort: Abort): void;
  abstract close(): void;

  put(key: string, value: string): void {
    this.unpublished[key] = value;
  }

  async fence(): Promise<void> {
    const values = this.unpublished;
    this.unpublished = {};
    // Sockets do not keep the process alive.
    const keepAlive = setInterval(() => {}, 60_000);
    const all = await this.allgather({ values }).finally(() => clearInterval(keepAlive));
    all.forEach(({ values }, rank) => {
      for (const [key, value] of Object.entries(values)) this.published.set(`${rank} ${key}`, value);
    });
  }

  get(rank: number, key: string): string {
    const value = this.published.get(`${rank} ${key}`);
    if (value === undefined) throw missingValue('tcp', rank, key);
    return value;
  }

  abort(status: number): void {
    this.spread({ abortedBy: this.rank, status });
  }

  protected exitOn({ abortedBy, status }: Abort): void {
    printDiagnostic(`rank ${this.rank} ends, since rank ${abortedBy} aborted the job with status ${status}`);
    process.exit(status);
  }

  /** After the last fence nobody awaits it, and it is only there to hear of an abort. */
  protected expectValues(socket: HandshakeSocket): Promise<Values> {
    const values = expect(socket, isValues, (abort) => this.exitOn(abort));
    values.catch(() => {});
    return values;
  }
}
