import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const run = (name, ...args) =>
  promisify(execFile)(process.execPath, [join(__dirname, '../../examples/frame-pipeline', name), ...args], {
    timeout: 30_000,
  });

it('the pipeline lends every frame intact, with no copy, to a slow viewer', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'rankwire-example-'));
  const path = join(folder, 'socket');
  const viewer = run('viewer.js', path, '20');
  await once(viewer.child.stdout, 'data');
  const outputs = await Promise.all([run('camera.js', path, '12'), viewer]).finally(() =>
    rmSync(folder, { recursive: true }),
  );
  expect(outputs).toEqual([
    { stdout: 'sent 12 frames\n', stderr: '' },
    { stdout: expect.stringContaining('showed 12 frames, 12 of them with no copy'), stderr: '' },
  ]);
});
