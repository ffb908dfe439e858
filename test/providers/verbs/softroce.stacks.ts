import { execFile, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import plan from '../../softroce/plan';
import { describeIf } from '../../support/requires';

const GUEST_SECONDS = 900;
const NO_QEMU =
  (process.arch !== 'x64' ||
    !existsSync('/etc/debian_version') ||
    spawnSync('qemu-system-x86_64', ['-version']).status !== 0) &&
  'Debian on x86-64, with the packages that test/softroce/with-softroce names';

describeIf(NO_QEMU)('on Soft-RoCE', () => {
  let guest: { stdout: string; stderr: string };

  beforeAll(
    (done) => {
      const options = {
        cwd: join(__dirname, '../../..'),
        env: { ...process.env, SOFTROCE_TIMEOUT: `${GUEST_SECONDS}` },
      };
      execFile(
        'test/softroce/with-softroce',
        [process.execPath, 'test/softroce/guest.js'],
        options,
        (_, stdout, stderr) => {
          guest = { stdout, stderr };
          done();
        },
      );
    },
    (GUEST_SECONDS + 120) * 1000,
  );

  it.each(Object.keys(plan))('%s', (title) => {
    const line = guest.stdout.split('\n').find((candidate) => candidate.startsWith(`{"title":"${title}"`));
    if (!line) throw new Error(`The guest did not get this far:\n${guest.stderr.slice(-4000)}`);
    const { passed, failures } = JSON.parse(line);
    expect(failures).toEqual([]);
    expect(passed).toBeGreaterThan(0);
  });
});
