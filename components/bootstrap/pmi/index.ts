import { defineComponent } from '../../../framework/contracts/define-component';
import { claimRank, queryLauncher, whyRankIsTaken } from '../base/claim';
import { atExit, signingOffAtExit } from '../base/exit';
import { FENCE_PARAMS } from '../base/fence';
import { PMI_INIT, PmiClient } from './client';
import { PmiConnection } from './connection';

/** A process mapping lists (first host, hosts, ranks on each). This one names host 0 alone. */
const ONE_HOST = /^\(vector(,\(0,1,\d+\))+\)$/;

/**
 * mpiexec overlooks the failure of a rank that never spoke to it, and the others wait for ever. So one that fails
 * before init() gets this far, on a bad parameter say, introduces itself on the way out.
 */
export function reportEarlyFailure(): void {
  if (!process.env.PMI_FD || whyRankIsTaken()) return;
  atExit((code) => code !== 0 && !whyRankIsTaken() && new PmiConnection().request(PMI_INIT));
}

export const pmiBootstrap = defineComponent({
  framework: 'bootstrap',
  name: 'pmi',
  description: "PMI-1: MPICH's mpiexec, or Slurm's srun --mpi=pmi2",
  priority: 30,
  params: FENCE_PARAMS,
  query: () => queryLauncher('PMI_FD', 'a PMI-1 launcher'),
  open({ params, log }) {
    const client = new PmiClient(params.timeout, log);
    claimRank();
    // mpiexec tells survivors of a death by SIGUSR1, which would open Node's debugger port if nobody listened.
    process.on('SIGUSR1', () => {});
    return {
      rank: client.rank,
      size: client.size,
      singleHost: client.size === 1 || ONE_HOST.test(client.lookUp('PMI_process_mapping') ?? ''),
      put: (key, value) => client.put(key, value),
      fence: signingOffAtExit(
        client.size,
        () => client.fence(),
        () => client.connection.request({ cmd: 'finalize' }),
      ),
      get: (rank, key) => client.get(rank, key),
      abort: (status) => client.connection.send({ cmd: 'abort', exitcode: status }),
    };
  },
});
