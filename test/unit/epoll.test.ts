import { once } from 'node:events';
import { readdirSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';

const NATIVE = join(__dirname, '../../dist/framework/native');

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
