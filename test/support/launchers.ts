import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const ROOT = join(__dirname, '../..');
export const CLI = join(ROOT, 'dist/cli/main.js');

/** Debian's names; the variables point the tests at another installation. */
export const MPICH = process.env.TEST_MPIEXEC ?? 'mpiexec.mpich';
export const OPEN_MPI = [
  process.env.TEST_MPIRUN ?? 'mpirun.openmpi',
  '--allow-run-as-root',
  '--oversubscribe',
  '--bind-to',
  'none',
];

export const missingCommand = (command: string) =>
  spawnSync(command, ['--version']).error && `${command} is not installed`;

/** The command line of a rank that runs `body`, which can use nothing from the test's scope. Its result is reported. */
export function rankCommand(body: (rankwire, require: NodeJS.Require) => unknown): string[] {
  const program = `
    const fromRoot = require('node:module').createRequire(${JSON.stringify(join(ROOT, 'package.json'))});
    Promise.resolve((${body})(fromRoot('rankwire'), fromRoot)).then((result) => {
      if (result !== undefined) process.stdout.write('RESULT ' + JSON.stringify(result) + '\\n');
    });`;
  // Launchers pass arguments through remote shells, each with its own idea of quoting.
  return [process.execPath, '-e', `eval(atob(process.argv[1]))`, btoa(program)];
}

/** Runs a command to its end. `results` are those of `rankCommand` bodies, sorted by their `rank`. */
export async function execute([command, ...args]: string[], env: NodeJS.ProcessEnv = {}) {
  const child = spawn(command, args, {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: 90_000,
  });
  let [stdout, stderr] = ['', ''];
  child.stdout.on('data', (bytes) => (stdout += bytes));
  child.stderr.on('data', (bytes) => (stderr += bytes));
  const [status] = await once(child, 'close');
  if (child.killed) throw new Error(`${command} did not end.\n${stdout}${stderr}`);
  const results = [...stdout.matchAll(/^RESULT (.*)$/gm)].map(([, json]) => JSON.parse(json));
  return { status, stdout, stderr, results: results.sort((a, b) => a.rank - b.rank) };
}

/** Starts the command line. `printed` waits until a stream matches, and `lines` until stdout has that many. */
export function rankwire(...args) {
  const child = spawn(process.execPath, [CLI, ...args]);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (bytes) => (output[name] += bytes));
  const done = once(child, 'close').then(([status]) => ({ status, ...output }));
  const printed = async (name, pattern) => {
    while (!pattern.test(output[name])) await once(child[name], 'data');
    return output[name];
  };
  const lines = async (count) => (await printed('stdout', new RegExp(`^(.*\n){${count}}`))).trim().split('\n');
  return { child, done, printed, lines };
}

export const runShell = (options, script) => rankwire('run', ...options.split(' '), 'sh', '-c', script);

/** A folder for a test file's programs. `program` writes a module that finds `runtime`, `world` and `rank` defined. */
export function programFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'rankwire-programs-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  const library = JSON.stringify(join(ROOT, 'dist/index.js'));
  const start = `const runtime = await (await import(${library})).init(), { world } = runtime, { rank } = world;`;
  const program = (name, source) => {
    writeFileSync(join(folder, name), start + source);
    return join(folder, name);
  };
  return { folder, program };
}
