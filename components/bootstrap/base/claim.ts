import { isMainThread } from 'node:worker_threads';
import { makeOutputBlocking } from '../../../framework/blocking-output';
import { RANK_OWNER_VARIABLE } from '../../../framework/contracts/bootstrap';
import type { Availability } from '../../../framework/contracts/component';
import { pmiSocketId } from './pmi-socket';

const SOCKET_VARIABLE = 'RANKWIRE_RANK_SOCKET';

/** Variables that place a process in a job, whether or not we speak that launcher's protocol. */
const RANK_VARIABLES = [
  'RANKWIRE_JOB',
  'PMIX_NAMESPACE',
  'PMIX_RANK',
  'PMI_FD',
  'PMI_PORT',
  'PMI_RANK',
  'OMPI_COMM_WORLD_RANK',
  'PALS_RANKID',
  'ALPS_APP_PE',
];

/** Launchers that we know only by the number of tasks they started. One task is a world of one. */
const TASK_COUNT_VARIABLES = ['SLURM_STEP_NUM_TASKS', 'FLUX_JOB_SIZE'];

/** The signs of a launcher in this process's environment, as `NAME=value`; empty if there are none. */
export function launcherSigns(): string {
  const { env } = process;
  return [
    ...RANK_VARIABLES.filter((name) => env[name]),
    ...TASK_COUNT_VARIABLES.filter((name) => Number(env[name]) > 1),
  ]
    .map((name) => `${name}=${env[name]}`)
    .join(' ');
}

function owner(): { pid: number; claimed: boolean } | null {
  const [, pid, state, signs] = /^(\d+) (reserved|claimed) (.*)$/s.exec(process.env[RANK_OWNER_VARIABLE] ?? '') ?? [];
  if (signs !== launcherSigns() || (Number(pid) !== process.pid && hasSocketOfItsOwn())) return null;
  return { pid: Number(pid), claimed: state === 'claimed' };
}

/** A job that a rank starts with mpiexec may have the very same variables as that rank. */
function hasSocketOfItsOwn(): boolean {
  const socket = pmiSocketId();
  return socket !== null && socket !== process.env[SOCKET_VARIABLE];
}

function record(state: 'reserved' | 'claimed'): void {
  process.env[RANK_OWNER_VARIABLE] = `${process.pid} ${state} ${launcherSigns()}`;
  const socket = pmiSocketId();
  if (socket !== null) process.env[SOCKET_VARIABLE] = socket;
}

/** The rank belongs to the first process to load rankwire, even if it starts a child before it calls `init()`. */
export function reserveRank(): void {
  if (!isMainThread || !launcherSigns() || owner()) return;
  record('reserved');
  makeOutputBlocking();
}

export function claimRank(): void {
  record('claimed');
}

/** Whether this is a worker thread or child process of one that has joined the job. */
export function isDescendantOfRank(): boolean {
  const { pid, claimed = false } = owner() ?? {};
  return claimed && (!isMainThread || pid !== process.pid);
}

/** Why the launcher's rank is not this caller's to take, or null if it is. */
export function whyRankIsTaken(): string | null {
  if (!isMainThread) return 'only the main thread takes the rank that a launcher gives';
  const { pid = process.pid, claimed = false } = owner() ?? {};
  if (pid !== process.pid) return `the launcher's rank belongs to process ${pid}, which started this one`;
  return claimed ? "an earlier init() took the launcher's rank" : null;
}

/** The answer to `query` of a component whose launcher sets `variable`. */
export function queryLauncher(variable: string, launchers: string): Availability {
  const reason = process.env[variable] ? whyRankIsTaken() : `not started by ${launchers} (${variable} is not set)`;
  return reason === null ? { available: true } : { available: false, reason };
}
