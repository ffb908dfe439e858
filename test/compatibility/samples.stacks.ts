import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLI, execute, ROOT } from '../support/launchers';
import { describeIf } from '../support/requires';

const samples = [
  ...readFileSync(join(ROOT, 'test/released/samples.md'), 'utf8').matchAll(/^## (.*)\n\n```js\n([^]*?)^```$/gm),
];

// Inside the repository, `rankwire` resolves to the repository itself.
const folder = mkdtempSync(join(ROOT, 'dist/samples-'));
afterAll(() => rmSync(folder, { recursive: true }));

it('finds all the samples of the released manual', () => expect(samples).toHaveLength(15));

for (const [, name, code] of samples) {
  const needsDevice = code.includes('allocDevice') && !existsSync('/etc/OpenCL/vendors/pocl.icd');
  describeIf(needsDevice && 'pocl-opencl-icd')(`the released ${name}`, () => {
    it('runs on two ranks, with no warning', async () => {
      const file = join(folder, /^import /m.test(code) ? 'sample.mjs' : 'sample.cjs');
      writeFileSync(file, code);
      expect(await execute([process.execPath, CLI, 'run', '-n', '2', file])).toMatchObject({ status: 0, stderr: '' });
    });
  });
}
