import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const example = (name) => join(__dirname, '../../examples', name);
const run = async (name, ...args) => (await promisify(execFile)(process.execPath, [example(name), ...args])).stdout;
let folder, path, server;

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'rankwire-example-'));
  path = join(folder, 'socket');
});

afterEach(() => {
  server?.kill('SIGKILL');
  rmSync(folder, { recursive: true });
});

/** Resolves once it listens, with a promise of its exit status and its output. */
async function startServer(name, ...args) {
  server = spawn(process.execPath, [example(name), ...args], { stdio: ['ignore', 'pipe', 'inherit'] });
  let output = '';
  server.stdout.on('data', (data) => (output += data));
  const ended = once(server, 'close').then(([status]) => ({ status, output }));
  await once(server.stdout, 'data');
  return { ended };
}

it('the block server serves several clients, starts again after SIGKILL, and leaves no socket behind', async () => {
  const killed = await startServer('block-server/server.js', path);
  server.kill('SIGKILL');
  await killed.ended;
  const { ended } = await startServer('block-server/server.js', path);
  const outputs = await Promise.all([1, 2, 3].map(() => run('block-server/client.js', path, '20')));
  expect(outputs).toEqual(outputs.map(() => expect.stringContaining('fetched 1280 blocks over shm')));
  server.kill('SIGTERM');
  expect((await ended).status).toBe(0);
  expect(existsSync(path)).toBe(false);
});

it('the worker pool answers, refuses, meets a deadline, and replaces the workers that are killed', async () => {
  server = spawn(process.execPath, [example('worker-pool/server.js'), '0', '1'], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const url = String(await once(server.stdout, 'data')).trim();
  const workerOf = async (query) => {
    const response = await fetch(`${url}?${query}`);
    expect((await response.arrayBuffer()).byteLength).toBe('P5 200 200 255\n'.length + 200 * 200);
    return Number(response.headers.get('X-Worker'));
  };
  const first = await workerOf('size=200');
  expect((await fetch(`${url}?size=0`)).status).toBe(400);
  expect(await workerOf('size=200')).toBe(first);
  process.kill(first, 'SIGKILL');
  const second = await workerOf('size=200');
  expect((await fetch(`${url}?depth=1e12&timeout=50`)).status).toBe(504);
  expect(new Set([first, second, await workerOf('size=200')]).size).toBe(3);
});
