// Finds the steady temperature of a heated plate: rankwire run -n 4 examples/heat/heat.js
const { createHash } = require('node:crypto');
const { writeFileSync } = require('node:fs');
const { parseArgs } = require('node:util');
const { init } = require('rankwire');
const { pictureOf } = require('./picture');
const { progressDisplay } = require('./progress');
const { Tile } = require('./tile');

/** Rounding keeps the change from falling much below this. */
const FINEST_TOLERANCE = 1e-10;

function readOptions() {
  const { values } = parseArgs({
    options: {
      size: { type: 'string', default: '512' },
      tolerance: { type: 'string', default: '1e-6' },
      out: { type: 'string', default: 'heat.png' },
    },
  });
  const [size, tolerance] = [Number(values.size), Number(values.tolerance)];
  if (!Number.isInteger(size) || size < 1) throw new RangeError('--size must be a whole number of cells, 1 or more');
  if (!(tolerance >= FINEST_TOLERANCE)) throw new RangeError(`--tolerance must be ${FINEST_TOLERANCE} or more`);
  return { size, tolerance, out: values.out };
}

/** Red-black over-relaxation. Returns the number of sweeps. */
async function solve(world, tile, tolerance) {
  const showProgress = world.rank === 0 ? progressDisplay(tolerance) : () => {};
  for (let sweep = 1; ; sweep++) {
    let mine = 0;
    for (const colour of [0, 1]) {
      await tile.halo.start().wait();
      mine = Math.max(mine, tile.relax(colour));
    }
    // Unlike a sum, a maximum is not rounded, so every number of ranks stops at the same sweep.
    const change = await world.allreduce(mine, { op: 'max' });
    showProgress(sweep, change);
    if (change <= tolerance) return sweep;
  }
}

async function main() {
  const { size, tolerance, out } = readOptions();
  const runtime = await init();
  const { world } = runtime;
  const tile = new Tile(world.cartesian({ dims: [0, 0] }), size);

  await world.barrier();
  const start = performance.now();
  const sweeps = await solve(world, tile, tolerance);
  const seconds = (performance.now() - start) / 1000;

  const plate = await tile.collect();
  if (plate) {
    writeFileSync(out, pictureOf(plate, size));
    const ranks = world.size === 1 ? '1 rank' : `${world.size} ranks over ${world.transportTo(1).name}`;
    console.log(`${size} x ${size} cells, ${sweeps} sweeps, ${seconds.toFixed(2)} s on ${ranks}`);
    console.log(`sha256 ${createHash('sha256').update(plate).digest('hex')}`);
    console.log(`wrote ${out}`);
  }
  await runtime.close();
}

main().catch((error) => {
  console.error(`heat: ${error.message}`);
  process.exit(1);
});
