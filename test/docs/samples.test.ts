// Runs the manual's samples. The words after a block's opening fence say how:
//
//   js            a job of two ranks, or of as many as `js ranks=4` says
//   js server     a program that prints a line once it listens, and runs beside the `js client` block after it
//   js fragment   not a whole program, and not run
//   text output   the lines that the job or client before it prints, in any order
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { launch } from '../../components/launcher';
import { describeIf } from '../support/requires';
import { PAGES, ROOT } from './pages';

const TIMEOUT_MS = 60_000;

// Inside the repository, `rankwire` resolves to the repository itself.
mkdirSync(join(ROOT, 'dist'), { recursive: true });
const programs = mkdtempSync(join(ROOT, 'dist/samples-'));
const sockets = mkdtempSync(join(tmpdir(), 'rankwire-samples-'));
afterAll(() => [programs, sockets].forEach((folder) => rmSync(folder, { recursive: true })));

function save(name: string, code: string): string {
  const file = join(programs, `${name}.${/^import /m.test(code) ? 'mjs' : 'cjs'}`);
  writeFileSync(file, code);
  return file;
}

async function runJob(code: string, size: number): Promise<string> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const { ranks } = await launch({ size, args: [save('job', code)], capture: true, signal });
  expect(ranks.map(({ code, stderr }) => ({ code, stderr }))).toEqual(Array(size).fill({ code: 0, stderr: '' }));
  return ranks.map(({ stdout }) => stdout).join('');
}

async function runClient(code: string, serverCode: string): Promise<string> {
  const start = (file: string) => promisify(execFile)(process.execPath, [file], { cwd: sockets, timeout: TIMEOUT_MS });
  const server = start(save('server', serverCode));
  const serverEnded = server.catch((killed) => killed);
  try {
    await Promise.race([once(server.child.stdout, 'data'), server]);
    const { stdout, stderr } = await start(save('client', code));
    expect(stderr).toBe('');
    return stdout;
  } finally {
    server.child.kill('SIGKILL');
    expect((await serverEnded).stderr).toBe('');
  }
}

const linesOf = (text: string) => text.trim().split('\n').sort();

for (const { page, text } of PAGES) {
  const blocks = [...text.matchAll(/^```(.*)\n([^]*?)^```$/gm)];
  for (const [index, { 1: label, 2: code, index: start }] of blocks.entries()) {
    if (!/^(js|javascript)\b/.test(label) || label === 'js fragment' || label === 'js server') continue;
    const [before, after] = [blocks[index - 1], blocks[index + 1]];
    const line = text.slice(0, start).split('\n').length;
    const needsDevice = code.includes('allocDevice') && !existsSync('/etc/OpenCL/vendors/pocl.icd');

    describeIf(needsDevice && 'pocl-opencl-icd')(`${page}:${line}`, () => {
      it('runs as the page says', async () => {
        const size = Number(/ranks=(\d+)/.exec(label)?.[1] ?? 2);
        const printed = await (label === 'js client' ? runClient(code, before[2]) : runJob(code, size));
        const output = after?.[1] === 'sh' ? blocks[index + 2] : after;
        if (output?.[1] === 'text output') expect(linesOf(printed)).toEqual(linesOf(output[2]));
      });
    });
  }
}
