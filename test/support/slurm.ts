import { spawn, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { missingCommand } from './launchers';
import { createTwoHosts, missingNamespaces } from './two-hosts';

const READY_WITHIN_MS = 30_000;

export const missingSlurm = () =>
  missingNamespaces() || ['munged', 'slurmctld', 'slurmd', 'srun'].map(missingCommand).find(Boolean);

const configuration = (folder) => `
ClusterName=rankwire
SlurmctldHost=alpha(10.77.0.1)
SlurmUser=root
AuthInfo=socket=${folder}/munge.socket
StateSaveLocation=${folder}
SlurmctldPidFile=${folder}/slurmctld.pid
SlurmdPidFile=${folder}/%n/slurmd.pid
SlurmdSpoolDir=${folder}/%n
TmpFS=${folder}/%n
# No control groups, and nodes that claim more CPUs than this machine has, so that jobs run side by side.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
KillWait=2
NodeName=alpha NodeAddr=10.77.0.1 CPUs=64
NodeName=beta NodeAddr=10.77.0.2 CPUs=64
PartitionName=all Nodes=ALL Default=YES
`;

/** A real Slurm, with a node on each of two hosts that are namespaces. `srun` starts a command line. */
export async function startSlurm() {
  const hosts = await createTwoHosts();
  const folder = mkdtempSync(join(tmpdir(), 'rankwire-slurm-'));
  const inFolder = (name) => join(folder, name);
  // munged wants a socket that everybody can reach.
  chmodSync(folder, 0o755);
  for (const node of ['alpha', 'beta']) mkdirSync(inFolder(node));
  writeFileSync(inFolder('slurm.conf'), configuration(folder));
  writeFileSync(inFolder('munge.key'), randomBytes(128), { mode: 0o600 });

  const [onAlpha, onBeta] = [hosts.onFirstHost, hosts.onSecondHost].map((enter) => [
    ...enter,
    'env',
    `SLURM_CONF=${inFolder('slurm.conf')}`,
  ]);
  const daemons = [];
  let log = '';
  const start = ([command, ...args]) => {
    const daemon = spawn(command, args, { stdio: ['ignore', 'ignore', 'pipe'] });
    daemon.stderr.on('data', (bytes) => (log += bytes));
    daemons.unshift({ daemon, exited: once(daemon, 'exit') });
  };
  const stateOfNodes = () =>
    spawnSync(onAlpha[0], [...onAlpha.slice(1), 'sinfo', '--noheader', '--format=%t'], {
      encoding: 'utf8',
      timeout: 2000,
    }).stdout;
  const until = async (holds) => {
    for (const deadline = Date.now() + READY_WITHIN_MS; !holds(); await setTimeout(100)) {
      if (Date.now() > deadline) throw new Error(`Slurm did not get ready.\n${log}`);
    }
  };
  const close = async () => {
    for (const { daemon, exited } of daemons) {
      daemon.kill('SIGKILL');
      await exited;
    }
    hosts.close();
    rmSync(folder, { recursive: true });
  };

  try {
    const files = ['key', 'pid', 'seed'].map((kind) => `--${kind}-file=${inFolder(`munge.${kind}`)}`);
    start([...onAlpha, 'munged', '--foreground', `--socket=${inFolder('munge.socket')}`, ...files]);
    await until(() => existsSync(inFolder('munge.socket')));
    start([...onAlpha, 'slurmctld', '-D']);
    await until(() => log.includes('Running as primary controller'));
    // A step's daemon may outlive its node's, but not their process namespace.
    for (const onNode of [onAlpha, onBeta])
      start([...onNode, 'unshare', '--pid', '--kill-child', '--mount-proc', 'slurmd', '-D']);
    await until(() => stateOfNodes() === 'idle\n');
  } catch (error) {
    await close();
    throw error;
  }
  return { srun: [...onAlpha, 'srun', '--nodes=2'], close };
}
