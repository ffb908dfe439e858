import { defineComponent } from '../../../framework/contracts/define-component';
import { claimRank, queryLauncher } from '../base/claim';
import { FENCE_PARAMS } from '../base/fence';
import { PmiClient } from '../base/pmi-client';

const VARIABLES = { fd: 'RANKWIRE_FD', rank: 'RANKWIRE_RANK', size: 'RANKWIRE_SIZE', job: 'RANKWIRE_JOB' };

export const localBootstrap = defineComponent({
  framework: 'bootstrap',
  name: 'local',
  description: 'A job on one host, started by `rankwire run` or launch()',
  priority: 20,
  params: FENCE_PARAMS,
  query: () => queryLauncher(VARIABLES.job, 'rankwire run'),
  open({ params, log }) {
    const client = new PmiClient({ name: 'local', variables: VARIABLES, timeout: params.timeout, log });
    claimRank();
    return {
      rank: client.rank,
      size: client.size,
      singleHost: true,
      put: (key, value) => client.put(key, value),
      fence: () => client.fence(),
      get: (rank, key) => client.get(rank, key),
      close: () => client.connection.close(),
    };
  },
});
