// What 40,000 communicators keep once they have been used and freed:
// node dist/cli/main.js run -n 2 node --expose-gc test/bench/free.js
const { init } = require('../../dist');

const COMMUNICATORS = 40_000;
const data = new Uint8Array(8);

const uses = {
  'dup alone': (world) => world.dup().free(),
  'dup, a message and a barrier'(world) {
    const group = world.dup();
    group.sendrecvSync(data, { to: 1 - world.rank, into: data });
    group.barrierSync();
    group.free();
  },
  'dup, and a message that nobody receives'(world) {
    const group = world.dup();
    group.sendSync(data, { to: 1 - world.rank });
    group.free();
  },
  'a grid and its row'(world) {
    const grid = world.cartesian({ dims: [1, 2] });
    const row = grid.sub([false, true]);
    row.allreduceSync(1, { op: 'sum' });
    grid.free();
    row.free();
  },
  'one strided group, again and again'(world) {
    const group = world.strided({ start: 0, size: 2 });
    group.barrierSync();
    group.free();
  },
};

async function usedBytes(world) {
  await world.barrier();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

async function main() {
  const runtime = await init();
  const { world } = runtime;
  for (const [name, use] of Object.entries(uses)) {
    const before = await usedBytes(world);
    for (let made = 0; made < COMMUNICATORS; made++) use(world);
    const kept = (await usedBytes(world)) - before;
    if (world.rank === 0) console.log(`${name.padEnd(42)}${(kept / 1e6).toFixed(2)} MB`);
  }
  await runtime.close();
}

void main();
