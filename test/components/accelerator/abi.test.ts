import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as cuda from '../../../components/accelerator/cuda/driver';
import * as opencl from '../../../components/accelerator/opencl/driver';
import { CUDA_INCLUDE, NO_COMPILER } from '../../support/devices';
import { describeIf } from '../../support/requires';

const cudaHeader = '#include <cuda.h>\n#include <stddef.h>\n';
const openclHeader = '#define CL_TARGET_OPENCL_VERSION 200\n#include <CL/cl.h>\n';
const flags = ['-x', 'c', `-I${CUDA_INCLUDE ?? '.'}`, '-'];

const equalities = (values, expression = (name) => name) =>
  Object.entries(values).map(([name, value]) => `_Static_assert(${expression(name)} == ${value}, "${name}");`);

function complaintsAbout(header, lines, extraFlags = []) {
  const input = header + lines.join('\n');
  return spawnSync('cc', ['-fsyntax-only', ...extraFlags, ...flags], { input, encoding: 'utf8' }).stderr;
}

/** What a call depends on: a parameter's width. All of ours are integers or pointers. */
const widthOf = (type) =>
  /\*|size_t|64|uintptr_t|CU(deviceptr|context|stream|event|module|function)|cl_(platform_id|device_(id|type)|context|command_queue|mem|program|kernel|event\b|\w+_flags)/.test(
    type,
  )
    ? 8
    : /char|uint8_t/.test(type)
      ? 1
      : 4;

function checkDeclarations(header, declarations) {
  const names = Object.keys(declarations);
  const input = `${header}SYMBOLS ${names.join(' ')}`;
  const [source, symbols] = execFileSync('cc', ['-E', '-P', ...flags], { input, encoding: 'utf8' }).split('SYMBOLS');
  const signature = (text, symbol) => {
    const flat = text.replace(/\(\s*\*\s*\w+\)\([^)]*\)/g, '*');
    const [, result, parameters] = new RegExp(`(\\w+[\\s*]+)${symbol}\\(([^)]*)\\)`).exec(flat) ?? [];
    return { symbol, widths: [result, ...(parameters?.split(',') ?? [])].map(widthOf) };
  };
  symbols
    .trim()
    .split(/\s+/)
    .forEach((symbol, i) => {
      const expected = signature(source, symbol);
      expect(expected.widths.length).toBeGreaterThan(1);
      expect(signature(declarations[names[i]], symbol)).toEqual(expected);
    });
}

const layoutOfMemcpy2d = [
  ...equalities(cuda.MEMCPY2D, (field) => `offsetof(CUDA_MEMCPY2D, ${field})`),
  ...equalities({ CUDA_MEMCPY2D: cuda.MEMCPY2D_BYTES }, (type) => `sizeof(${type})`),
];

// The toolkit is several gigabytes and not free software, so CI need not have it.
(CUDA_INCLUDE && !NO_COMPILER ? describe : describe.skip)("the cuda binding, against the toolkit's cuda.h", () => {
  it('has its constants and the layout of CUDA_MEMCPY2D', () => {
    expect(complaintsAbout(cudaHeader, [...equalities(cuda.CU), ...layoutOfMemcpy2d])).toBe('');
  });

  it('binds the symbols that the header would, with their parameters', () => {
    checkDeclarations(cudaHeader, cuda.DECLARATIONS);
  });
});

describeIf(NO_COMPILER)('the stand-in CUDA driver', () => {
  it('compiles without the toolkit, to the same layout', () => {
    const include = (file) => `#include "${join(__dirname, '../../doubles/cuda', file)}.c"\n`;
    const source = ['libcuda', 'streams', 'ipc', 'kernels'].map(include).join('');
    expect(complaintsAbout(source, layoutOfMemcpy2d, ['-Wall'])).toBe('');
  });
});

describeIf(NO_COMPILER || (!existsSync('/usr/include/CL/cl.h') && 'opencl-c-headers'))('the opencl binding', () => {
  it('has the constants of cl.h', () => {
    expect(complaintsAbout(openclHeader, equalities(opencl.CL))).toBe('');
  });

  it('has the parameters of cl.h', () => {
    checkDeclarations(openclHeader, opencl.DECLARATIONS);
  });
});
