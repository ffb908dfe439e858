// How to run a suite's twin in C on each MPI that is installed, at each of its settings.
const { execFileSync, spawnSync } = require('node:child_process');
const { existsSync, mkdtempSync, rmSync } = require('node:fs');
const { homedir, tmpdir } = require('node:os');
const { join } = require('node:path');
const { runCases } = require('./job');
const { libfabricOf, versionOf } = require('./libfabric');
const { plainCaseOf } = require('./suites');

const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'yardstick');
const TITLES = { openmpi: 'Open MPI', mpich: 'MPICH' };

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
      setting: 'tcp',
      args: MPICH,
      env: { MPIR_CVAR_NOLOCAL: '1', MPIR_CVAR_CH4_NETMOD: 'ofi', FI_PROVIDER: 'tcp', FI_TCP_IFACE: 'lo' },
    },
  ],
};

function install() {
  for (const mpi of Object.keys(TITLES)) {
    const prefix = join(CACHE, mpi);
    if (!existsSync(prefix)) execFileSync('micromamba', ['create', '-yq', '-p', prefix, '-c', 'conda-forge', mpi]);
  }
}

/** Builds a suite's C program against conda-forge's MPI in the cache, or else Debian's. Null if neither is there. */
function build(mpi, suite, folder) {
  const [prefix, program] = [join(CACHE, mpi), join(folder, `${suite}-${mpi}`)];
  const isCached = existsSync(join(prefix, 'bin/mpiexec'));
  const launcher = isCached ? join(prefix, 'bin/mpiexec') : `mpiexec.${mpi}`;
  const flags = isCached ? [`-I${prefix}/include`, `-L${prefix}/lib`, `-Wl,-rpath,${prefix}/lib`, '-lmpi'] : [];
  // JavaScript never fuses a multiplication with an addition, and the twins must get the same results.
  const args = ['-O2', '-ffp-contract=off', join(__dirname, `${suite}.c`), ...flags, '-o', program];
  const { error, status, stderr } = spawnSync(isCached ? 'cc' : `mpicc.${mpi}`, args);
  if (error) return null;
  if (status !== 0) throw new Error(`${suite}.c does not build with ${TITLES[mpi]}:\n${stderr}`);
  const version = /\d+\.\d+\.\d+/.exec(execFileSync(launcher, ['--version']))[0];
  return { launcher, program, title: `${TITLES[mpi]} ${version}` };
}

/** `way` is "shm" or "tcp". */
function mpisFor(suite, way, cases, scale) {
  const folder = mkdtempSync(join(tmpdir(), 'rankwire-compare-'));
  process.on('exit', () => rmSync(folder, { recursive: true }));
  const built = Object.fromEntries(Object.keys(TITLES).map((mpi) => [mpi, build(mpi, suite, folder)]));
  const settings = SETTINGS[way].filter(({ mpi }) => built[mpi]);
  if (settings.length === 0)
    throw new Error('No MPI was found: pass --install, or install libopenmpi-dev or libmpich-dev.');
  const twins = [...new Set(cases.map(plainCaseOf))];
  return settings.map(({ mpi, setting, args, env }) => {
    const { launcher, program, title } = built[mpi];
    const libfabric = env?.FI_PROVIDER && libfabricOf(program);
    return {
      name: `${title} (${setting}${libfabric ? `, libfabric ${versionOf(libfabric)}` : ''})`,
      run: () => runCases(suite, twins, [launcher, ...args.split(' '), program], { ...env, SCALE: scale }),
    };
  });
}

module.exports = { install, mpisFor };
