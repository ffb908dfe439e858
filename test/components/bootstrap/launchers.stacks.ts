import { MPICH, OPEN_MPI } from '../../support/launchers';
import { describeLauncher } from './launcher';
const SHIELD = ['sh', '-c', 'trap : USR1; "$@"; exit $?', 'sh'];
const SETTING = 'RANKWIRE_MCA_transport_shm_priority';

describeLauncher({
  name: 'pmi',
  launcher: [MPICH],
  passing: ['-genv', SETTING, '77'],
  keeping: ['-disable-auto-cleanup'],
  wrapper: SHIELD,
});

describeLauncher({
  name: 'pmix',
  launcher: OPEN_MPI,
  passing: ['-x', `${SETTING}=77`],
  keeping: ['--enable-recovery'],
});
