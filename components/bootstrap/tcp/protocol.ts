import { formatDuration } from '../../../config';
import type { BootstrapModule } from '../../../framework/contracts/bootstrap';
import { ERROR_CODES, RankwireError, type ErrorCode } from '../../../framework/errors';
import {
  notUnderstood,
  type HandshakeMessage,
  type HandshakeSocket,
} from '../../../framework/handshake/handshake-socket';
import { dictionaryOf, integerIn, isString, oneOf, recordOf, type Guard } from '../../../framework/peers/guards';
import { missingValue } from '../base/fence';

/*
 * After the handshake of a connection, a rank sends its `Application`, and once all have, rank 0 answers with
 * `{ singleHost }`. At each fence a rank sends its `Values`, and rank 0 answers with every rank's, since `get` cannot
 * wait. In place of any answer, rank 0 may send a `Verdict`.
 */

export interface Job {
  readonly host: string;
  readonly port: number;
  readonly rank: number;
  readonly size: number;
  /** The empty string stands for none. */
  readonly token: string;
  readonly timeout: number;
  /** By `performance.now()`. */
  readonly deadline: number;
  /** Equal for ranks that share a loopback interface. */
  readonly realm: string;
}

export interface Application {
  readonly rank: number;
  readonly size: number;
  readonly realm: string;
  /** How much longer it waits. */
  readonly patienceMs: number;
}

export interface Values {
  readonly values: Readonly<Record<string, string>>;
}

interface Verdict {
  readonly code: ErrorCode;
  readonly problem: string;
}

export const isApplication = recordOf<Application>({
  rank: integerIn(1),
  size: integerIn(1),
  realm: isString,
  patienceMs: integerIn(0),
});
export const isValues = recordOf<Values>({ values: dictionaryOf(isString) });
const isVerdict = recordOf<Verdict>({ code: oneOf(ERROR_CODES), problem: isString });

/** A host that is silent for this long counts as ended. */
export const LOSS_TIMEOUT_MS = 10_000;
/** A rank that knew the token may send this much at a fence. */
const LINE_LIMIT = 16 * 2 ** 20;

export const verdictOf = ({ code, message }: RankwireError): HandshakeMessage => ({ code, problem: message });

/** Throws the verdict, if that is what comes. */
export async function expect<T>(socket: HandshakeSocket, isExpected: Guard<T>): Promise<T> {
  const message: unknown = await socket.receive(LINE_LIMIT);
  if (isExpected(message)) return message;
  throw isVerdict(message) ? new RankwireError(message.code, message.problem) : notUnderstood(socket.label);
}

export function timedOut({ timeout }: Job, problem: string): RankwireError {
  return new RankwireError('TIMEOUT', `${problem} within ${formatDuration(timeout)}; see bootstrap_tcp_timeout`);
}

export function lost(rank: number): RankwireError {
  return new RankwireError('PEER_LOST', `rank ${rank} ended before init() had finished; see that rank's output`);
}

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
}
