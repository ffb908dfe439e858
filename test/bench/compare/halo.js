// One halo step, two sends and two receives of 1 KiB on a ring, made in each of the ways there are. It is timed whole,
// from its first call. halo.c has the twins. Prints "name nanoseconds-a-step".
const assert = require('node:assert/strict');
const { init } = require('../../../dist');
const { scaled } = require('./arguments');

const [STEPS, CELLS] = [scaled(200_000), 128];
const [west, east, westGhost, eastGhost] = Array.from({ length: 4 }, () => new Float64Array(CELLS));

const batchOf = (world, left, right) =>
  world.batch([
    { recv: westGhost, from: left, tag: 1 },
    { recv: eastGhost, from: right, tag: 0 },
    { send: west, to: left, tag: 0 },
    { send: east, to: right, tag: 1 },
  ]);

/** Each gives the function that makes one step. */
const ways = {
  batch(world, left, right) {
    const halo = batchOf(world, left, right);
    return () => void halo.start().waitSync();
  },
  'batch-promise'(world, left, right) {
    const halo = batchOf(world, left, right);
    return () => halo.start().wait();
  },
  sendrecv: (world, left, right) => () => {
    world.sendrecvSync(west, { to: left, into: eastGhost, from: right, tag: 0 });
    world.sendrecvSync(east, { to: right, into: westGhost, from: left, tag: 1 });
  },
  'send-then-recv': (world, left, right) => () => {
    world.sendSync(west, { to: left, tag: 0 });
    world.recvSync(eastGhost, { from: right, tag: 0 });
    world.sendSync(east, { to: right, tag: 1 });
    world.recvSync(westGhost, { from: left, tag: 1 });
  },
};

async function main(way) {
  const runtime = await init();
  const { world } = runtime;
  const [left, right] = [(world.rank + world.size - 1) % world.size, (world.rank + 1) % world.size];
  west.fill(world.rank + 0.25);
  east.fill(world.rank + 0.75);
  await world.barrier();
  const start = performance.now();
  const exchange = ways[way](world, left, right);
  for (let step = 0; step < STEPS; step++) {
    west[0] = east[0] = step;
    const waiting = exchange();
    if (waiting) await waiting;
    if (westGhost[0] !== step || eastGhost[0] !== step) assert.fail(`step ${step} has another step's halo`);
  }
  const ns = ((performance.now() - start) * 1e6) / STEPS;
  assert(westGhost.subarray(1).every((cell) => cell === left + 0.75));
  assert(eastGhost.subarray(1).every((cell) => cell === right + 0.25));
  if (world.rank === 0) console.log(way, ns.toFixed(1));
  await runtime.close();
}

main(process.argv[2]);
