// Who takes part in a suite: rankwire on each transport, Node and libfabric, and the peers that each is set against.
// A contender's `run` makes one pass, and gives `times` in nanoseconds and `results`, both by case.
const { execFileSync } = require('node:child_process');
const { join } = require('node:path');
const { isolated, runCases } = require('./job');
const { findLibfabric, versionOf } = require('./libfabric');
const { mpisFor } = require('./mpis');
const { casesOf } = require('./suites');

const CLI = require.resolve('../../../dist/cli/main');
const SERVICE = join(__dirname, 'service.js');
const SERVICE_PEERS = { shm: ['ipc', 'socket'], tcp: ['tcp-socket'] };

/** Asks a job which provider it chooses. */
function describeLibfabric(place) {
  const library = findLibfabric(place);
  const env = { RANKWIRE_MCA_transport: 'ofi', RANKWIRE_MCA_transport_ofi_library: library };
  const script = `require(${JSON.stringify(join(__dirname, '../../../dist'))}).init().then((runtime) => runtime.close())`;
  const command = [process.execPath, CLI, 'run', '-n', '2', '--mca', 'transport_base_verbose', 'info'];
  const log = isolated([...command, process.execPath, '-e', script], env, { withStderr: true });
  return { version: versionOf(library), provider: /provider (\S+), domain/.exec(log)[1], env };
}

/** Each way to run rankwire. All parameters are the defaults, except those that choose the transport. */
function setupsFor({ over, node, libfabric }) {
  const ways = over.flatMap((transport) => {
    if (transport !== 'ofi') return { over: transport, env: { RANKWIRE_MCA_transport: transport } };
    return libfabric.map(describeLibfabric).map(({ env, ...rest }) => ({ over: 'ofi', libfabric: rest, env }));
  });
  return node.flatMap((binary) => {
    const version = execFileSync(binary, ['-p', 'process.versions.node'], { encoding: 'utf8' }).trim();
    return ways.map((way) => ({ ...way, binary, node: version }));
  });
}

function runRankwire(suite, cases, { binary, env, libfabric }, scale) {
  if (suite === 'warm') {
    const report = JSON.parse(isolated([binary, CLI, 'bench', '--json', '--cases', cases.join()], env));
    return { times: Object.fromEntries(report.cases.map(({ name, ns }) => [name, Number(ns.toFixed(1))])) };
  }
  if (suite !== 'service')
    return runCases(suite, cases, [binary, CLI, 'run', '-n', '2', join(__dirname, `${suite}.js`)], {
      ...env,
      SCALE: scale,
    });
  // A connection has a socket already, and takes libfabric's TCP only if that is named.
  const provider = libfabric && { RANKWIRE_MCA_transport_ofi_provider: libfabric.provider };
  return runCases(suite, cases, [binary, SERVICE, 'rankwire'], { ...env, ...provider, SCALE: scale });
}

/** A service's peers are JavaScript too, so they run on the same Node as rankwire. */
const servicePeersFor = (way, cases, { binary, node }, scale) =>
  SERVICE_PEERS[way].map((peer) => ({
    name: `${peer} (Node ${node})`,
    run: () => runCases('service', cases, [binary, SERVICE, peer], { SCALE: scale }),
  }));

/** Gives rankwire's contenders, each with its `peers`. Those that can share a peer hold the same object. */
function contendersFor(suite, setups, { cases: wanted, scale }) {
  const peersByKey = new Map();
  return setups.flatMap((setup) => {
    const { over, node, libfabric } = setup;
    const cases = casesOf(suite, over, wanted);
    if (cases.length === 0) return [];
    const way = over === 'shm' ? 'shm' : 'tcp';
    const key = suite === 'service' ? `${way} ${node}` : way;
    if (!peersByKey.has(key))
      peersByKey.set(
        key,
        suite === 'service' ? servicePeersFor(way, cases, setup, scale) : mpisFor(suite, way, cases, scale),
      );
    const software = `Node ${node}${libfabric ? `, libfabric ${libfabric.version} (${libfabric.provider})` : ''}`;
    return {
      name: `rankwire over ${over}, ${software}`,
      setup: { over, node, libfabric },
      software,
      peers: peersByKey.get(key),
      run: () => runRankwire(suite, cases, setup, scale),
    };
  });
}

module.exports = { contendersFor, setupsFor };
