import { formatDuration } from '../../../config';
import { ERROR_CODES, RankwireError, type ErrorCode } from '../../../framework/errors';
import {
  notUnderstood,
  type HandshakeMessage,
  type HandshakeSocket,
} from '../../../framework/handshake/handshake-socket';
import { dictionaryOf, integerIn, isString, oneOf, recordOf, type Guard } from '../../../framework/peers/guards';
import { clock } from '../../../framework/progress/event-loop';

/*
 * After the handshake of a connection, a rank sends its `JoinRequest`, and once all have, rank 0 answers with
 * `{ singleHost }`. At each fence a rank sends its `Values`, and rank 0 answers with every rank's, since `get` cannot
 * wait. In place of any answer, rank 0 may send a `Failure`. Later, a rank may send an `Abort`, which rank 0
 * passes on to every rank, its sender included.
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

export interface JoinRequest {
  readonly rank: number;
  readonly size: number;
  readonly realm: string;
  /** How much longer it waits. */
  readonly timeLeftMs: number;
}

export interface Values {
  readonly values: Readonly<Record<string, string>>;
}

export interface Abort {
  readonly abortedBy: number;
  readonly status: number;
}

interface Failure {
  readonly code: ErrorCode;
  readonly problem: string;
}

export const isJoinRequest = recordOf<JoinRequest>({
  rank: integerIn(1),
  size: integerIn(1),
  realm: isString,
  timeLeftMs: integerIn(0),
});
export const isValues = recordOf<Values>({ values: dictionaryOf(isString) });
const isAbort = recordOf<Abort>({ abortedBy: integerIn(0), status: integerIn(0, 255) });
const isFailure = recordOf<Failure>({ code: oneOf(ERROR_CODES), problem: isString });

/** A host that is silent for this long counts as ended. */
export const LOSS_TIMEOUT_MS = 10_000;
const ABORT_TIMEOUT_MS = 1000;
/** A rank that knew the token may send this much at a fence. */
const LINE_LIMIT = 16 * 2 ** 20;

export const failureOf = ({ code, message }: RankwireError): HandshakeMessage => ({ code, problem: message });

/** Rejects with the `Failure`, if that is what comes. It reads from progress, so `onAbort` runs even within a Sync call. */
export function expect<T>(socket: HandshakeSocket, isExpected: Guard<T>, onAbort?: (abort: Abort) => void): Promise<T> {
  return new Promise((resolve, reject) => {
    const read = () => {
      try {
        const message: unknown = socket.receiveNow(LINE_LIMIT);
        if (message === null) socket.onceReady(read);
        else if (isExpected(message)) resolve(message);
        else if (onAbort && isAbort(message)) onAbort(message);
        else throw isFailure(message) ? new RankwireError(message.code, message.problem) : notUnderstood(socket.label);
      } catch (error) {
        reject(error);
      }
    };
    read();
  });
}

export function timedOut({ timeout }: Job, problem: string): RankwireError {
  return new RankwireError('TIMEOUT', `${problem} within ${formatDuration(timeout)}; see bootstrap_tcp_timeout`);
}

/** Blocks until each socket's other end has answered or hung up, but for a second at most in all. */
export function awaitAnswers(sockets: readonly HandshakeSocket[]): void {
  const deadline = clock() + ABORT_TIMEOUT_MS;
  const neverNotified = new Int32Array(new SharedArrayBuffer(4));
  for (const socket of sockets) {
    try {
      while (socket.receiveNow(LINE_LIMIT) === null && clock() < deadline) Atomics.wait(neverNotified, 0, 0, 1);
    } catch {
      // It has hung up.
    }
  }
}
