import { once } from 'node:events';
import { readdirSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';

const NATIVE = join(__dirname, '../../../dist/framework/platform');

function countEpolls(): number {
  return readdirSync('/proc/self/fd').filter((fd) => {
    try {
      return readlinkSync(`/proc/self/fd/${fd}`).includes('eventpoll');
    } catch {
      // The listing's own descriptor has gone.
      return false;
    }
  }).length;
}

it('leaves no epoll behind a terminated worker', async () => {
  const before = countEpolls();
  const script = `
    const { parentPort, workerData } = require('node:worker_threads');
    const epoll = new (require(workerData + '/epoll').Epoll)();
    require(workerData + '/readable').watchReadable(epoll.fd, () => {});
    parentPort.on('message', () => {}).postMessage('watching');`;
  const worker = new Worker(script, { eval: true, workerData: NATIVE });
  await once(worker, 'message');
  expect(countEpolls()).toBeGreaterThan(before + 1);
  await worker.terminate();
  expect(countEpolls()).toBe(before);
});

it('wakes a worker for as long as a descriptor is readable, and leaks none when it is terminated meanwhile', async () => {
  const script = `
    const { parentPort, workerData } = require('node:worker_threads');
    const { libc, AF_UNIX, SOCK_STREAM } = require(workerData + '/libc');
    const epoll = new (require(workerData + '/epoll').Epoll)();
    // A socket that is not connected reports a hang-up for ever.
    epoll.watch(libc.socket(AF_UNIX, SOCK_STREAM, 0), 0, () => {});
    let wakes = 0;
    require(workerData + '/readable').watchReadable(epoll.fd, () => ++wakes === 20 && parentPort.postMessage('awake'));
    parentPort.on('message', () => {});`;
  const terminateWaking = async () => {
    const worker = new Worker(script, { eval: true, workerData: NATIVE });
    await once(worker, 'message');
    // So that it is stopped at no particular place.
    await setTimeout(10);
    await worker.terminate();
    return readdirSync('/proc/self/fd').length;
  };
  const before = await terminateWaking();
  for (let round = 0; round < 30; round++) expect(await terminateWaking()).toBe(before);
});
