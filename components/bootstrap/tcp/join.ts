import { setTimeout } from 'node:timers/promises';
import type { BootstrapModule } from '../../../framework/contracts/bootstrap';
import type { Sockets } from '../../../framework/contracts/sockets';
import { asRankwireError, messageOf, RankwireError } from '../../../framework/errors';
import { HungUp, ListenerBusy } from '../../../framework/handshake/handshake-socket';
import { resolveHost } from '../../../framework/handshake/loopback';
import type { Logger } from '../../../framework/logger';
import { networkRealmId } from '../../../framework/platform/realm';
import { Member } from './member';
import type { TcpBootstrapParams } from './params';
import { timedOut, type Job } from './protocol';
import { Root } from './root';

const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [10, 500];

const invalid = (problem: string) => new RankwireError('INVALID_PARAM', problem);

/** Resolves once every rank has come. They may start in any order, and before rank 0's name is known to DNS. */
export async function join(params: TcpBootstrapParams, sockets: Sockets, log: Logger): Promise<BootstrapModule> {
  const job = checkJob(params);
  const { address, isLoopback } = await retrying(job, `${job.host} was not found`, () =>
    resolveHost(job.host).catch((thrown) => Promise.reject(asRankwireError(thrown, 'UNREACHABLE', 'looking it up'))),
  );
  if (!isLoopback && job.token === '')
    throw invalid(`bootstrap_tcp_token is required, since ${job.host} is beyond loopback`);
  if (job.rank > 0) {
    const member = new Member(job);
    await retrying(job, 'rank 0 did not join', () => member.join(sockets));
    return member;
  }
  const root = new Root(job, log);
  try {
    await root.listen(sockets, address).catch((thrown) => {
      const advice = 'it must be an address of this host, with a port that no other program or rank 0 has taken';
      throw new RankwireError('REFUSED', `rank 0 cannot listen at ${params.address} (${messageOf(thrown)}); ${advice}`);
    });
    await root.gather();
    return root;
  } catch (error) {
    root.close();
    throw error;
  }
}

function checkJob({ address, rank, size, token, timeout }: TcpBootstrapParams): Job {
  const [, inBrackets, plain, digits] = /^(?:\[(.+)\]|([^:]+)):(\d{1,5})$/.exec(address!) ?? [];
  const port = Number(digits);
  if (!(port > 0 && port <= 0xffff)) {
    throw invalid(`bootstrap_tcp_address must be host:port or [IPv6 address]:port, but is ${JSON.stringify(address)}`);
  }
  if (rank === null || size === null) throw invalid(`bootstrap_tcp_${rank === null ? 'rank' : 'size'} must be set too`);
  if (rank >= size) throw invalid(`bootstrap_tcp_rank is ${rank}, but must be less than bootstrap_tcp_size, ${size}`);
  const realm = networkRealmId();
  const deadline = performance.now() + timeout;
  return { host: inBrackets ?? plain, port, rank, size, token: token ?? '', timeout, deadline, realm };
}

/** Repeats `attempt` for as long as it fails only because the other side is not there yet. */
async function retrying<T>(job: Job, problem: string, attempt: () => Promise<T>): Promise<T> {
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    try {
      return await attempt();
    } catch (thrown) {
      const { code, message } = thrown as RankwireError;
      if (code !== 'UNREACHABLE' && !(thrown instanceof HungUp || thrown instanceof ListenerBusy)) throw thrown;
      if (performance.now() >= job.deadline) throw timedOut(job, `${problem} (${message})`);
    }
    await setTimeout(Math.min(pauseMs, job.deadline - performance.now()));
  }
}
