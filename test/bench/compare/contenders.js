// How to run each suite on rankwire, and on each MPI that is installed, at each of its settings.
const assert = require('node:assert/strict');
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
    timeout: 300_000,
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

/** Builds a suite's C program against conda-forge's MPI in the cache, or else Debian's. Null if neither is there. */
function findMpi(mpi, suite) {
  const [prefix, program] = [join(CACHE, mpi), join(CACHE, `${suite}-${mpi}`)];
  const isCached = existsSync(join(prefix, 'bin/mpiexec'));
  const launcher = isCached ? join(prefix, 'bin/mpiexec') : `mpiexec.${mpi}`;
  const flags = isCached ? [`-I${prefix}/include`, `-L${prefix}/lib`, `-Wl,-rpath,${prefix}/lib`, '-lmpi'] : [];
  mkdirSync(CACHE, { recursive: true });
  const built = spawnSync(isCached ? 'cc' : `mpicc.${mpi}`, [
    '-O2',
    join(__dirname, `${suite}.c`),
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

const CLI = [process.execPath, require.resolve('../../../dist/cli/main')];
const PROGRAMS = {
  ordinary: ['halo', 'farm', 'particles', 'pipeline'],
  halo: ['batch', 'batch-promise', 'sendrecv', 'send-then-recv'],
};

/** Each program gets a process of its own. */
const runsOf = (suite) => PROGRAMS[suite]?.map((name) => [name]) ?? [[]];

/** What the first contender computed, which every other must too. */
const results = new Map();

/** Gives nanoseconds by case. */
function timesIn(output) {
  for (const [, name, result] of output.matchAll(/^(\S+) result (.*)$/gm)) {
    if (!results.has(name)) results.set(name, result);
    assert.equal(result, results.get(name), `${name} computed another result`);
  }
  return Object.fromEntries([...output.matchAll(/^(\S+) ([\d.]+)$/gm)].map(([, name, ns]) => [name, Number(ns)]));
}

const timeAll = (suite, command, env) =>
  timesIn(
    runsOf(suite)
      .map((args) => isolated([...command, ...args], env))
      .join(''),
  );

function mpisFor(suite, path) {
  const found = Object.fromEntries(MPIS.map((mpi) => [mpi, findMpi(mpi, suite)]));
  const own = suite === 'warm' && path === 'tcp' ? ['--messages-only'] : [];
  return SETTINGS[path]
    .filter(({ mpi }) => found[mpi])
    .map(({ mpi, setting, args, env }) => ({
      name: `${found[mpi].title} (${setting})`,
      run: () => timeAll(suite, [found[mpi].launcher, ...words(args), found[mpi].program, ...own], env),
    }));
}

function rankwireFor(suite, path) {
  const mca = path === 'tcp' ? words('--mca transport tcp') : [];
  if (suite !== 'warm') return () => timeAll(suite, [...CLI, 'run', '-n', '2', ...mca, join(__dirname, `${suite}.js`)]);
  return () => {
    const output = isolated([...CLI, 'bench', '--json', ...mca, ...(path === 'tcp' ? ['--cases', MESSAGE_CASES] : [])]);
    return Object.fromEntries(JSON.parse(output).cases.map(({ name, ns }) => [name, Number(ns.toFixed(1))]));
  };
}

/** Rankwire comes last. Each contender's `run` gives nanoseconds by case. */
function contendersFor(suite, path) {
  if (suite !== 'service') return [...mpisFor(suite, path), { name: 'rankwire', run: rankwireFor(suite, path) }];
  return ['ipc', 'socket', 'rankwire'].map((name) => ({
    name,
    run: () => timeAll(suite, [process.execPath, join(__dirname, 'service.js'), name]),
  }));
}

module.exports = { contendersFor, install };
