import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { LAYOUT_KERNEL } from '../../../components/accelerator/base/layout-kernel';
import { reductionKernel } from '../../../components/accelerator/base/reduction-kernel';
import { ptxOf } from '../../../components/accelerator/cuda/ptx';
import { ACCELERATOR_FRAMEWORK } from '../../../framework/contracts/accelerator';
import { COLLECTIVES } from '../../../framework/contracts/collectives';
import { ELEMENT_ARRAYS } from '../../../framework/contracts/memory';
import { place } from '../../../framework/datatype';
import { init, types } from '../../../index';
import { build } from '../../support/datatypes';
import { ACCELERATOR_CASES } from '../../support/devices';
import { describeIf } from '../../support/requires';

const same = (actual, expected) => expect(Buffer.compare(actual, expected)).toBe(0);
const noise = (length, seed) => createHash('shake128', { outputLength: length }).update(String(seed)).digest();

const ELEMENTS = Object.keys(ELEMENT_ARRAYS)
  .filter((array) => array !== 'Uint8ClampedArray')
  .map((array) => [array.replace(/^Big|Array$/g, '').toLowerCase(), array]);

const CONDA_PTXAS = join(homedir(), '.cache/rankwire-test/ptxas/bin/ptxas');
const PTXAS = existsSync(CONDA_PTXAS) ? CONDA_PTXAS : 'ptxas';

describeIf(spawnSync(PTXAS, ['--version']).status !== 0 && `${CONDA_PTXAS}, which .ci/run installs`)('the PTX', () => {
  it.each(['sm_75', 'sm_90'])('assembles for %s, with no warning', (architecture) => {
    const folder = mkdtempSync(join(tmpdir(), 'rankwire-ptx-'));
    try {
      for (const kernel of [LAYOUT_KERNEL, ...ELEMENTS.map(([element]) => reductionKernel(element))]) {
        writeFileSync(join(folder, 'kernel.ptx'), ptxOf(kernel));
        const { status, stderr } = spawnSync(PTXAS, ['-arch', architecture, 'kernel.ptx'], { cwd: folder });
        expect([kernel.name, status, String(stderr)]).toEqual([kernel.name, 0, '']);
      }
    } finally {
      rmSync(folder, { recursive: true });
    }
  });
});

// On the stand-in these test the twins in C, which the other tests rely on.
for (const { name, missing, params } of ACCELERATOR_CASES) {
  describeIf(missing)(`the kernels of ${name}`, () => {
    let runtime, device, kernels;
    beforeAll(async () => {
      runtime = await init({ job: false, params: params() });
      device = runtime.registry.openBestSync(ACCELERATOR_FRAMEWORK).module.device(0);
      kernels = device.openKernels();
    });
    afterAll(() => runtime.close());

    /** Gives what each of the arrays holds after `launch` has had them on the device. */
    function run(arrays, launch) {
      const buffers = arrays.map(({ length }) => runtime.allocDevice(length));
      arrays.forEach((array, i) => runtime.typerep.copy(array, buffers[i]));
      launch(...buffers.map(({ pointer }) => Number(pointer)));
      return buffers.map((buffer) => {
        const result = new Uint8Array(buffer.byteLength);
        runtime.typerep.copy(buffer, result);
        runtime.free(buffer);
        return result;
      });
    }

    it('pack the 200 datatypes as MPI did, and unpack them as the host does', () => {
      const lines = readFileSync(join(__dirname, '../../data/datatypes.jsonl'), 'utf8').trim().split('\n');
      expect(lines).toHaveLength(200);
      for (const { type: description, count, packedSha1 } of lines.map((line) => JSON.parse(line))) {
        const type = build(description);
        const lowest = type.trueLowerBound + Math.min(0, (count - 1) * type.extent);
        const layout = { type, count, base: -lowest };
        // Each hash is of a buffer that counts modulo 251, with displacement 0 at byte 2^19.
        const data = new Uint8Array(type.trueExtent + Math.abs((count - 1) * type.extent)).map(
          (_, i) => (2 ** 19 + lowest + i) % 251,
        );
        const { shape, origin, size } = place('data', data.length, layout);
        const copy = (packing) => (at, packed) =>
          kernels.copyLayout({
            packing,
            shape,
            extent: type.extent,
            origin: at + origin,
            position: 0,
            packed,
            length: size,
          });
        const [, packed] = run([data, new Uint8Array(size)], copy(true));
        expect(createHash('sha1').update(packed).digest('hex')).toBe(packedSha1);
        const target = noise(data.length, size);
        const [unpacked] = run([target, packed], copy(false));
        runtime.typerep.unpack(packed, target, layout);
        same(unpacked, target);
      }
    });

    it.each(ELEMENTS)("reduce %s to the host's very bits", (element, array) => {
      const Elements = ELEMENT_ARRAYS[array];
      const size = types[element].size;
      const isFloat = element.startsWith('float');
      const half = 2n ** BigInt(8 * size - 1);
      const hard = isFloat
        ? [0, -0, 1, -1, 0.1, NaN, Infinity, -Infinity, 1e-45, 5e-324, 3.4e38, 1.7e308, 2 ** 24, 2 ** 53]
        : [0n, 1n, -1n, 2n, half, half - 1n, half + 1n].map((value) => (size === 8 ? value : Number(value)));
      const length = 5003 * size;
      const operands = [(i) => i % hard.length, (i) => Math.floor(i / hard.length)].map((placeOf, seed) => {
        const bytes = new Uint8Array(noise(length, seed));
        new Elements(bytes.buffer).set(Array.from({ length: hard.length ** 2 }, (_, i) => hard[placeOf(i)]));
        // As a float, a NaN with its sign and payload set.
        return bytes.fill(255, length - (seed + 1) * size, length - seed * size);
      });
      for (const operator of ['sum', 'product', 'min', 'max', ...(isFloat ? [] : ['and', 'or', 'xor'])]) {
        const expected = new Uint8Array(length + size);
        const reducer = runtime.registry.resolve(COLLECTIVES).reducerOf(operator, array);
        reducer.combine(expected, 0, operands[0], 0, operands[1], 0, length);
        const [result, inPlace] = run([new Uint8Array(length + size), ...operands], (target, left, right) => {
          kernels.reduce({ operator, element, target, left, right, length });
          kernels.reduce({ operator, element, target: left, left, right, length });
        });
        same(result, expected);
        same(inPlace, expected.subarray(0, length));
      }
    });
  });
}
