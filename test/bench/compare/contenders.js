// How to run the cases on rankwire, and on each MPI that is installed, at each of its settings.
const { execFileSync, spawnSync } = require('node:child_process');
const { existsSync, mkdirSync } = require('node:fs');
const { homedir } = require('node:os');
const { join } = require('node:path');

const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'yardstick');
const MPIS = ['openmpi', 'mpich'];
const MESSAGE_CASES = 'latency,stream,barrier,allreduce';

/** Each run gets a network namespace of its own, so that loopback is the only interface. */
function isolated([command, ...args], env) {
  const script = 'ip link set lo up && exec "$@"';
  const options = {
    env: { ...process.env, ...env },
    encoding: 'utf8',
    timeout: 120_000,
    stdio: ['ignore', 'pipe', 'inherit'],
  };
  return execFileSync('unshare', ['-rn', 'sh', '-c', script, 'sh', command, ...args], options);
}

function install() {
  for (const mpi of MPIS) {
    const prefix = join(CACHE, mpi);
    if (!existsSync(prefix)) execFileSync('micromamba', ['create', '-yq', '-p', prefix, '-c', 'conda-forge', mpi]);
  }
}

/** Builds yardstick.c against conda-forge's MPI in the cache, or else Debian's. Null if neither is there. */
function findMpi(mpi) {
  const [prefix, program] = [join(CACHE, mpi), join(CACHE, `yardstick-${mpi}`)];
  const isCached = existsSync(join(prefix, 'bin/mpiexec'));
  const launcher = isCached ? join(prefix, 'bin/mpiexec') : `mpiexec.${mpi}`;
  const flags = isCached ? [`-I${prefix}/include`, `-L${prefix}/lib`, `-Wl,-rpath,${prefix}/lib`, '-lmpi'] : [];
  mkdirSync(CACHE, { recursive: true });
  const built = spawnSync(isCached ? 'cc' : `mpicc.${mpi}`, [
    '-O2',
    join(__dirname, 'yardstick.c'),
    ...flags,
    '-o',
    program,
  ]);
  if (built.status !== 0) return null;
  const version = /\d+\.\d+\.\d+/.exec(execFileSync(launcher, ['--version'], { encoding: 'utf8' }))[0];
  return { launcher, program, title: `${mpi === 'mpich' ? 'MPICH' : 'Open MPI'} ${version}` };
}

const words = (text) => text.split(' ');
const OPEN_MPI = '--allow-run-as-root -n 2 --bind-to core --mca pml ob1 --mca osc ^ucx --mca coll ^ucc';
const MPICH = '-hosts 127.0.0.1 -n 2 -bind-to core';
const SETTINGS = {
  shm: [
    { mpi: 'openmpi', setting: 'sm', args: `${OPEN_MPI} --mca btl self,sm` },
    { mpi: 'openmpi', setting: 'sm, no CMA', args: `${OPEN_MPI} --mca btl self,sm --mca smsc ^cma` },
    { mpi: 'mpich', setting: 'shm', args: MPICH, env: { UCX_TLS: 'sm,self', FI_TCP_IFACE: 'lo' } },
  ],
  tcp: [
    { mpi: 'openmpi', setting: 'tcp', args: `${OPEN_MPI} --mca btl self,tcp --mca btl_tcp_if_include lo` },
    {
      mpi: 'mpich',
      setting: 'ofi tcp',
      args: MPICH,
      env: { MPIR_CVAR_NOLOCAL: '1', MPIR_CVAR_CH4_NETMOD: 'ofi', FI_PROVIDER: 'tcp', FI_TCP_IFACE: 'lo' },
    },
  ],
};

/** Each contender's `run` gives nanoseconds by case. */
function peersFor(path) {
  const found = Object.fromEntries(MPIS.map((mpi) => [mpi, findMpi(mpi)]));
  return SETTINGS[path]
    .filter(({ mpi }) => found[mpi])
    .map(({ mpi, setting, args, env }) => ({
      name: `${found[mpi].title} (${setting})`,
      run() {
        const { launcher, program } = found[mpi];
        const output = isolated(
          [launcher, ...words(args), program, ...(path === 'tcp' ? ['--messages-only'] : [])],
          env,
        );
        return Object.fromEntries([...output.matchAll(/^(\S+) ([\d.]+)$/gm)].map(([, name, ns]) => [name, Number(ns)]));
      },
    }));
}

function rankwireFor(path) {
  const args =
    path === 'tcp' ? words(`--cases ${MESSAGE_CASES} --mca transport ofi --mca transport_ofi_provider tcp`) : [];
  // The libfabric that MPICH is measured on, if it has its own.
  const libfabric = join(CACHE, 'mpich/lib/libfabric.so.1');
  if (path === 'tcp' && existsSync(libfabric)) args.push('--mca', 'transport_ofi_library', libfabric);
  return {
    name: 'rankwire',
    run() {
      const output = isolated([
        process.execPath,
        require.resolve('../../../dist/cli/main'),
        'bench',
        '--json',
        ...args,
      ]);
      return Object.fromEntries(JSON.parse(output).cases.map(({ name, ns }) => [name, Number(ns.toFixed(1))]));
    },
  };
}

module.exports = { install, peersFor, rankwireFor };
