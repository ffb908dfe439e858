// Runs a contender's program, and reads what it prints.
const { execFileSync } = require('node:child_process');
const { SUITES } = require('./suites');

/** Each run gets a network namespace of its own, so that loopback is the only interface. */
function isolated(command, env, { withStderr = false } = {}) {
  const script = `ip link set lo up && exec "$@"${withStderr ? ' 2>&1' : ''}`;
  return execFileSync('unshare', ['-rn', 'sh', '-c', script, 'sh', ...command], {
    env: { ...process.env, ...env },
    encoding: 'utf8',
    timeout: 300_000,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
}

/** A program takes the names of its cases, and prints "case nanoseconds" and perhaps "case result value". */
function runCases(suite, cases, command, env) {
  const jobs = SUITES[suite].isolatesCases ? cases.map((name) => [name]) : [cases];
  const output = jobs.map((names) => isolated([...command, ...names], env)).join('');
  const read = (line) => Object.fromEntries([...output.matchAll(line)].map(([, name, value]) => [name, Number(value)]));
  return { times: read(/^(\S+) ([\d.]+)$/gm), results: read(/^(\S+) result (.*)$/gm) };
}

module.exports = { isolated, runCases };
