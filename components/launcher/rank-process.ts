import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import type { Duplex, Readable } from 'node:stream';
import type { Environment } from '../../config';
import { INHERITED_FD } from '../../framework/contracts/launcher';
import { RankwireError } from '../../framework/errors';
import { withAffinity } from './binding';
import type { OutputStream } from './options';
import type { Output } from './output';
import { createPipe, type Pipe } from './pipes';
import { HAS_PROCESS_GROUPS } from './process-groups';

export interface RankExit {
  readonly rank: number;
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
  /** As a shell reports it: the exit code, or 128 plus the signal's number. */
  readonly status: number;
}

export interface RankPlan {
  readonly rank: number;
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Environment;
  readonly cwd: string | undefined;
  readonly stdin: 'inherit' | 'ignore';
  /** An affinity mask. */
  readonly cpus: Uint8Array | undefined;
}

export interface RankProcess {
  readonly pid: number;
  /** The other end of its `INHERITED_FD`, where there is one. */
  readonly socket: Duplex | undefined;
  readonly exited: Promise<RankExit>;
  /** Once it has ended: settles when all its output has been delivered. */
  drain(): Promise<unknown>;
}

const STREAMS_BY_MODE = { inherited: [], joined: ['stdout'], apart: ['stdout', 'stderr'] } as const;

export const statusOfSignal = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];

/** Starts one rank as the leader of a new process group. */
export async function startRank(plan: RankPlan, output: Output): Promise<RankProcess> {
  const { rank, command, args, env, cwd, stdin, cpus } = plan;
  const streams = STREAMS_BY_MODE[output.mode];
  const pipes = streams.map((stream) => createPipe(output.isForwarded ? process[stream] : undefined));
  const [stdout, stderr] = [pipes[0], pipes.at(-1)].map((pipe) => pipe?.stdio ?? 'inherit');
  const socket = process.platform === 'linux' ? 'pipe' : 'ignore';
  const start = () =>
    spawn(command, args, { env, cwd, detached: HAS_PROCESS_GROUPS, stdio: [stdin, stdout, stderr, socket] });
  let child: ChildProcess;
  try {
    child = cpus ? withAffinity(cpus, start) : start();
    if (child.pid === undefined) await once(child, 'spawn');
  } catch (cause) {
    for (const pipe of pipes) if (pipe.stdio !== 'pipe') await discard(pipe);
    throw startFailure(rank, command, cause as NodeJS.ErrnoException);
  }
  // Node's own kind of pipe cannot serve both streams, so it has made two.
  if (pipes.length === 1 && child.stderr) pipes.push(pipes[0]);
  const drains = pipes.map((pipe, index) => {
    const stream = index === 0 ? 'stdout' : 'stderr';
    return relay(pipe, pipe.open(child[stream]), output, rank, stream);
  });
  return {
    pid: child.pid as number,
    socket: (child.stdio[INHERITED_FD] as Duplex | null) ?? undefined,
    exited: new Promise((resolve) => {
      child.once('exit', (code, signal) => {
        resolve({ rank, code, signal, status: signal ? statusOfSignal(signal) : (code ?? 1) });
      });
    }),
    drain: () => Promise.all(drains.map((drain) => drain())),
  };
}

/** Returns the function that ends it. */
function relay(pipe: Pipe, reader: Readable, output: Output, rank: number, stream: OutputStream): () => Promise<void> {
  // What an ended rank has left is no more than its pipe holds.
  let hasEnded = false;
  const sink = output.sinkFor(rank, stream, (isHeld) => (isHeld && !hasEnded ? reader.pause() : reader.resume()));
  reader.on('data', (bytes: Buffer) => sink.write(bytes));
  reader.on('error', () => reader.destroy());
  return async () => {
    hasEnded = true;
    await pipe.drain(reader.resume());
    reader.destroy();
    sink.end();
  };
}

function discard(pipe: Pipe): Promise<void> {
  return pipe.drain(pipe.open(null).destroy());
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
