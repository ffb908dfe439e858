import { join } from 'node:path';
import { execute, ROOT } from '../support/launchers';

const soak = (words: string, ...more: string[]) => execute([process.execPath, __dirname, ...words.split(' '), ...more]);

it.each(['shm', 'tcp'])('on %s, the survivors of two kills go on with no wrong byte', async (transport) => {
  const { status, stdout } = await soak(`--minutes 0 -n 4 --kills 2 --kill-interval 400 --transport ${transport}`);
  expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringContaining('after 2 kills') });
});

it('finds a transport that changes a bit', async () => {
  const { status, stdout } = await soak(
    '-n 2 --transport faulty --mca transport_faulty_fault corrupt --mca component_packages',
    join(ROOT, 'test/doubles/faulty-transport.js'),
  );
  expect({ status, stdout }).toEqual({ status: 1, stdout: expect.stringMatching(/seed 1: rank \d failed in round/) });
});

it('finds a hang, and shows what the ranks wait for', async () => {
  // A rank that stops itself in place of its first report neither answers nor dies.
  const stop = `if (process.env.RANKWIRE_RANK === '1') console.log = () => process.kill(process.pid, 'SIGSTOP');`;
  const { status, stdout, stderr } = await execute([process.execPath, __dirname, '-n', '2', '--stall', '4000'], {
    NODE_OPTIONS: `--import data:text/javascript,${encodeURIComponent(stop)}`,
  });
  expect({ status, stdout }).toEqual({ status: 1, stdout: expect.stringContaining('seed 1: no rank has moved') });
  expect(stderr).toMatch(/rank 0 has [1-9]\d* pending/);
});
