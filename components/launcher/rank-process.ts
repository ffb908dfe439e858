import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import type { Duplex, Readable } from 'node:stream';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { RankwireError } from '../../framework/errors';
import { LineBuffer } from './line-buffer';

export type OutputStream = 'stdout' | 'stderr';

export interface RankExit {
  readonly rank: number;
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
  /** As a shell reports it: the exit code, or 128 plus the signal's number. */
  readonly status: number;
}

export interface RankProcess {
  readonly pid: number;
  readonly pmi: Duplex;
  readonly exited: Promise<RankExit>;
  /** Settles after `exited`, once all the output has been delivered. */
  readonly drained: Promise<unknown>;
}

export const PMI_FD = 3;
const QUIET_MS = 200;

export const statusOfSignal = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];

/** Starts one rank as the leader of a new process group, with the launcher's socket on `PMI_FD`. */
export async function startRank(
  rank: number,
  command: string,
  args: readonly string[],
  options: Pick<SpawnOptions, 'env' | 'cwd'> & { readonly stdin: 'inherit' | 'ignore' },
  onOutput: (stream: OutputStream, lines: Buffer) => void,
): Promise<RankProcess> {
  let child: ChildProcess;
  try {
    child = spawn(command, args, { ...options, detached: true, stdio: [options.stdin, 'pipe', 'pipe', 'pipe'] });
    if (child.pid === undefined) await once(child, 'spawn');
  } catch (cause) {
    throw startFailure(rank, command, cause as NodeJS.ErrnoException);
  }
  const pmi = child.stdio[PMI_FD] as Duplex;
  const exited = new Promise<RankExit>((resolve) => {
    child.once('exit', (code, signal) => {
      pmi.destroy();
      resolve({ rank, code, signal, status: signal ? statusOfSignal(signal) : (code ?? 1) });
    });
  });
  const drained = Promise.all(
    (['stdout', 'stderr'] as const).map((name) =>
      relay(child[name] as Readable, exited, (lines) => onOutput(name, lines)),
    ),
  );
  return { pid: child.pid as number, pmi, exited, drained };
}

function startFailure(rank: number, command: string, cause: NodeJS.ErrnoException): RankwireError {
  const exhausted = ['EMFILE', 'ENFILE', 'EAGAIN', 'ENOMEM'].includes(cause.code ?? '');
  const advice = exhausted
    ? 'start fewer ranks, or raise ulimit -n and -u'
    : 'check that it exists and is executable, and that the working directory exists';
  return new RankwireError(
    exhausted ? 'RESOURCE_EXHAUSTED' : 'INVALID_ARGUMENT',
    `launch: cannot start ${command} as rank ${rank} (${cause.code}): ${advice}`,
    { cause },
  );
}

async function relay(source: Readable, exited: Promise<unknown>, deliver: (lines: Buffer) => void): Promise<void> {
  const lines = new LineBuffer(deliver);
  let active: boolean;
  source.on('data', (bytes: Buffer) => {
    active = true;
    lines.push(bytes);
  });
  source.on('error', () => source.destroy());
  const closed = new Promise((resolve) => source.once('close', resolve));
  await exited;
  // A daemon that left the rank's group may hold the pipe open for ever, so stop once it has gone quiet.
  active = true;
  while (active && !source.destroyed) {
    active = false;
    await Promise.race([closed, setTimeout(QUIET_MS, null, { ref: false }).then(() => setImmediate())]);
  }
  source.destroy();
  lines.flush();
}
