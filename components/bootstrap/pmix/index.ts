import { param } from '../../../config';
import { defineComponent } from '../../../framework/contracts/define-component';
import { RankwireError } from '../../../framework/errors';
import { claimRank, queryLauncher } from '../base/claim';
import { signingOffAtExit } from '../base/exit';
import { awaitFence, FENCE_PARAMS, missingValue } from '../base/fence';
import { pmiSocketId } from '../base/pmi-socket';
import { PmixClient } from './client';

export const pmixBootstrap = defineComponent({
  framework: 'bootstrap',
  name: 'pmix',
  description: "PMIx: Open MPI's mpirun, or Slurm's srun --mpi=pmix",
  priority: 40,
  params: {
    library: param.string({ default: 'libpmix.so.2', help: 'The name or path of the PMIx client library.' }),
    ...FENCE_PARAMS,
  },
  query() {
    // MPICH's mpiexec passes an outer launcher's variables on, and adds this one to its own.
    if (process.env.MPI_LOCALRANKID && pmiSocketId() !== null) {
      return { available: false, reason: "MPICH's mpiexec started this process" };
    }
    return queryLauncher('PMIX_NAMESPACE', 'a PMIx launcher');
  },
  open({ params, log }) {
    const client = new PmixClient(params.library);
    claimRank();
    const size = client.getJobCount('pmix.job.size');
    if (size === undefined) {
      throw new RankwireError('UNREACHABLE', "the launcher did not give the job's size; try its PMI-1 mode");
    }
    return {
      rank: client.rank,
      size,
      singleHost: client.getJobCount('pmix.local.size') === size,
      put: (key, value) => client.put(`rankwire.${key}`, Buffer.from(value)),
      fence: signingOffAtExit(
        size,
        () => awaitFence(client.fence(), { name: 'pmix', rank: client.rank, timeout: params.timeout, log }),
        () => client.finalize(),
      ),
      get(rank, key) {
        const bytes = client.getBytes(rank, `rankwire.${key}`);
        if (!bytes) throw missingValue('pmix', rank, key);
        return bytes.toString();
      },
      abort: (status, message) => client.abort(status, message),
    };
  },
});
