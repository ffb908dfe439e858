import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { launch } from '../../components/launcher';
import { describeIf } from '../support/requires';

const root = join(__dirname, '../..');
const pages = ['README.md', ...readdirSync(join(root, 'docs')).map((name) => `docs/${name}`)]
  .filter((page) => page.endsWith('.md'))
  .map((page) => ({ page, text: readFileSync(join(root, page), 'utf8') }));
const samples = pages.flatMap(({ page, text }) =>
  [...text.matchAll(/^```js\n(.*?)^```$/gms)].map(([, code], index) => ({
    name: `${page}, sample ${index + 1}`,
    code,
  })),
);

// Inside the repository, `rankwire` resolves to the repository itself.
mkdirSync(join(root, 'dist'), { recursive: true });
const folder = mkdtempSync(join(root, 'dist/samples-'));
afterAll(() => rmSync(folder, { recursive: true }));

for (const { name, code } of samples) {
  const needsDevice = code.includes('allocDevice') && !existsSync('/etc/OpenCL/vendors/pocl.icd');
  describeIf(needsDevice && 'pocl-opencl-icd')(name, () => {
    it('runs on two ranks', async () => {
      const file = join(folder, /^import /m.test(code) ? 'sample.mjs' : 'sample.cjs');
      writeFileSync(file, code);
      const { ranks } = await launch({ size: 2, args: [file], capture: true, signal: AbortSignal.timeout(60_000) });
      expect(ranks.map(({ code, stderr }) => ({ code, stderr }))).toEqual([0, 1].map(() => ({ code: 0, stderr: '' })));
    });
  });
}

it.each(pages)('every link in $page leads to a file and a heading', ({ page, text }) => {
  const anchorsOf = (file) =>
    [...readFileSync(file, 'utf8').matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...text.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, path, anchor]) => {
    const file = join(root, path ? join(dirname(page), path) : page);
    return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
