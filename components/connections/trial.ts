import type { Steps } from '../../framework/contracts/progress';
import { RankwireError } from '../../framework/errors';
import { notUnderstood, refused, type HandshakeSocket } from '../../framework/handshake/handshake-socket';
import { isString } from '../../framework/peers/guards';
import type { Membership } from '../../framework/peers/namespace';
import { Procedure, waitFor } from '../../framework/progress/procedure';
import { PROGRESS } from '../../framework/progress/progress';
import type { Registry } from '../../framework/registry/registry';
import { Control } from './control';

const TRIAL_TIMEOUT_MS = 10_000;

/** Null if a message got through the membership's transport each way; otherwise why not, and the membership is gone. */
export async function tryOut(
  registry: Registry,
  handshake: HandshakeSocket,
  membership: Membership,
): Promise<RankwireError | null> {
  let problem: RankwireError | null = refused('the handshake broke off');
  try {
    // Neither may call before the other can admit it.
    if (Object.keys(await handshake.exchange({})).length > 0) throw notUnderstood(handshake.label);
    const trial = new Procedure('the trial of a transport', echo(new Control(registry, membership)));
    const stop = (reason: RankwireError | null) => {
      if (reason !== null && !trial.settled) trial.cancel(reason);
    };
    handshake.onAbort = stop;
    const verdict = receiveVerdict(handshake);
    // A side that has failed will not answer, so there is no use in waiting for it.
    verdict.then(stop, stop);
    const mine = await registry
      .resolve(PROGRESS)
      .promise(trial, TRIAL_TIMEOUT_MS, undefined)
      .then(
        () => null,
        (error: RankwireError) => error,
      );
    handshake.send({ problem: mine?.message ?? null });
    const theirs = await verdict;
    problem = mine ?? theirs;
    return problem;
  } finally {
    if (problem !== null) membership.abandon(new RankwireError('CLOSED', problem.message));
  }
}

function* echo(control: Control): Steps<void> {
  control.send('hello');
  yield* waitFor(control.receive('hello'));
}

async function receiveVerdict(handshake: HandshakeSocket): Promise<RankwireError | null> {
  const { problem } = await handshake.receive();
  if (problem === null) return null;
  if (isString(problem)) return new RankwireError('UNREACHABLE', problem);
  throw notUnderstood(handshake.label);
}
