import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inflateSync } from 'node:zlib';
import { heatInto, relaxationFor } from '../../examples/heat/plate';
import { launch } from '../../components/launcher';
import { NO_COMPILER } from '../support/c';
import { TCP_TRANSPORT } from '../support/examples';
import { LIBFABRICS } from '../support/libfabric';
import { describeIf } from '../support/requires';
import { onUgniEmulator } from '../support/ugni';

// Odd, so that tiles differ in size and begin on either colour.
const SIZE = 37;
const TOLERANCE = 1e-4;

/** The same method with no ranks, tiles, ghosts or datatypes. */
function solveSerially() {
  const plate = new Float64Array(SIZE * SIZE);
  const at = (i, j) => (i < 0 || j < 0 || i === SIZE || j === SIZE ? 0 : plate[i * SIZE + j]);
  const heat = plate.map((_, cell) => heatInto(Math.floor(cell / SIZE), cell % SIZE, SIZE));
  const relaxation = relaxationFor(SIZE);
  const { abs, max } = Math;
  for (let sweeps = 1; ; sweeps++) {
    let largest = 0;
    for (const colour of [0, 1]) {
      for (let i = 0; i < SIZE; i++) {
        for (let j = (i + colour) % 2; j < SIZE; j += 2) {
          const balanced = (at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1) + heat[i * SIZE + j]) / 4;
          const change = relaxation * (balanced - at(i, j));
          plate[i * SIZE + j] += change;
          largest = max(largest, abs(change));
        }
      }
    }
    if (largest <= TOLERANCE) return { plate, sweeps };
  }
}

const serial = solveSerially();
const folder = mkdtempSync(join(tmpdir(), 'rankwire-heat-'));
const out = join(folder, 'heat.png');
afterAll(() => rmSync(folder, { recursive: true }));

async function expectSerialAnswer(size, transport, { params = {}, env = {} } = {}) {
  const args = [
    join(__dirname, '../../examples/heat/heat.js'),
    `--size=${SIZE}`,
    `--tolerance=${TOLERANCE}`,
    `--out=${out}`,
  ];
  const { status, ranks } = await launch({
    size,
    command: process.execPath,
    args,
    params: { transport: `${transport},self`, ...params },
    env,
    capture: true,
    signal: AbortSignal.timeout(100_000),
  });
  expect({ status, errors: ranks.map(({ stderr }) => stderr) }).toEqual({
    status: 0,
    errors: [expect.stringContaining('100%'), ...Array(size - 1).fill('')],
  });
  expect(ranks[0].stdout).toContain(` ${serial.sweeps} sweeps`);
  expect(ranks[0].stdout).toContain(createHash('sha256').update(serial.plate).digest('hex'));
  if (size > 1) expect(ranks[0].stdout).toContain(`over ${transport}`);
}

describe('the heat solver gives the serial answer bit for bit', () => {
  it.each([2, 3, 6, 9])('on %i ranks over shm', (size) => expectSerialAnswer(size, 'shm'));

  it('over the tcp example', () => expectSerialAnswer(4, 'tcp', { params: { component_packages: TCP_TRANSPORT } }));

  describeIf(LIBFABRICS[0].missing)('with libfabric', () => {
    it('over ofi', () => expectSerialAnswer(4, 'ofi', { params: { transport_ofi_provider: 'tcp;ofi_rxm' } }));
  });

  describeIf(NO_COMPILER)('with the emulator', () => {
    it('over ugni', () => expectSerialAnswer(4, 'ugni', onUgniEmulator()));
  });
});

it('gives it on one rank too, and draws the plate as a PNG, with the strongest colour at the most extreme cell', async () => {
  await expectSerialAnswer(1, 'shm');
  const png = readFileSync(out);
  expect(png.toString('latin1', 1, 4)).toBe('PNG');
  expect([png.readUInt32BE(16), png.readUInt32BE(20)]).toEqual([SIZE, SIZE]);
  expect(png.toString('hex', png.length - 8)).toBe('49454e44ae426082');
  const pixels = inflateSync(png.subarray(png.indexOf('IDAT') + 4)).filter((_, index) => index % (SIZE + 1) !== 0);
  expect(pixels[serial.plate.indexOf(Math.max(...serial.plate))]).toBe(30);
  expect(pixels[serial.plate.indexOf(Math.min(...serial.plate))]).toBe(Math.min(...pixels));
});
