import { defineComponent } from '../../../framework/contracts/define-component';
import { checkLauncherVersion } from '../../../framework/peers/wire-version';
import { claimRank, queryLauncher } from '../base/claim';
import { awaitFence, FENCE_PARAMS } from '../base/fence';
import { placeFrom } from '../base/place';
import { LauncherClient } from './client';

export const localBootstrap = defineComponent({
  framework: 'bootstrap',
  name: 'local',
  description: 'A job on one host, started by `rankwire run` or launch()',
  priority: 20,
  params: FENCE_PARAMS,
  query: () => queryLauncher('RANKWIRE_JOB', 'rankwire run'),
  async open({ params: { timeout }, log }) {
    checkLauncherVersion();
    const { rank, size } = placeFrom('RANKWIRE_RANK', 'RANKWIRE_SIZE');
    claimRank();
    const client = await LauncherClient.connect(rank);
    const findAbsent = () => client.findAbsent();
    return {
      rank,
      size,
      singleHost: true,
      launcher: client,
      put: (key, value) => client.put(key, value),
      fence: () => awaitFence(client.fence(), { name: 'local', rank, timeout, log, findAbsent }),
      get: (other, key) => client.get(other, key),
      abort: (status) => client.send({ type: 'abort', status }),
      close: () => client.send({ type: 'leave' }),
    };
  },
});
