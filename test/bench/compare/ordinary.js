// Small programs, written as people write them: new views and options at each call, several types of array, several
// call sites. Each is timed whole, from its first call. ordinary.c has their twins. Prints "name nanoseconds-a-step".
const { init, ANY_SOURCE } = require('../../../dist');

const STEPS = 200_000;

const programs = {
  /** Diffusion on a ring of strips. The two halos arrive in the opposite order to their receives. */
  halo(world, { left, right }) {
    const [width, rows] = [32, 8];
    let grid = Float64Array.from({ length: (rows + 2) * width }, (_, i) => (i * (world.rank + 1)) % 7);
    let next = new Float64Array(grid.length);
    for (let step = 0; step < STEPS; step++) {
      world.sendSync(grid.subarray(width, 2 * width), { to: left, tag: 0 });
      world.sendSync(grid.subarray(rows * width, (rows + 1) * width), { to: right, tag: 1 });
      world.recvSync(grid.subarray(0, width), { from: left, tag: 1 });
      world.recvSync(grid.subarray((rows + 1) * width), { from: right, tag: 0 });
      for (let i = width; i < (rows + 1) * width; i++)
        next[i] = 0.5 * grid[i] + 0.25 * (grid[i - width] + grid[i + width]);
      [grid, next] = [next, grid];
    }
    return grid[width];
  },

  /** Rank 0 hands out tasks of varying length, and takes the answers from whoever has one. */
  farm(world) {
    const samples = Float32Array.from({ length: 256 }, (_, i) => i % 10);
    const [task, answer] = [new Int32Array(2), new Float64Array(1)];
    let total = 0;
    for (let step = 0; step < STEPS; step++) {
      if (world.rank === 0) {
        const count = 1 + (step % 200);
        world.sendSync(Int32Array.of(step, count), { to: 1, tag: 1 });
        world.sendSync(samples.subarray(step % 50, (step % 50) + count), { to: 1, tag: 2 });
        world.recvSync(answer, { from: ANY_SOURCE });
        total += answer[0];
      } else {
        world.recvSync(task, { from: 0, tag: 1 });
        const { bytes } = world.recvSync(samples.subarray(0, task[1]), { from: 0, tag: 2 });
        let sum = 0;
        for (let i = 0; i < bytes / 4; i++) sum += samples[i];
        world.sendSync(Float64Array.of(sum), { to: 0 });
      }
    }
    return total;
  },

  /** Particles move to the next rank, with their ids, by promises. */
  async particles(world, { left, right }) {
    const positions = Float64Array.from({ length: 3 * 128 }, (_, i) => i + world.rank);
    const ids = Uint32Array.from({ length: 128 }, (_, i) => i + 1000 * world.rank);
    for (let step = 0; step < STEPS; step++) {
      const moving = 1 + (step % 32);
      await Promise.all([
        world.recv(positions.subarray(3 * 64), { from: left, tag: 1 }),
        world.recv(ids.subarray(64), { from: left, tag: 2 }),
        world.send(positions.subarray(0, 3 * moving), { to: right, tag: 1 }),
        world.send(ids.subarray(0, moving), { to: right, tag: 2 }),
      ]);
      for (let i = 0; i < 3 * moving; i++) positions[i] = 0.5 * (positions[i] + positions[3 * 64 + i]);
      for (let i = 0; i < moving; i++) ids[i] = ids[64 + i] + 1;
    }
    return positions[0] + ids[0];
  },

  /** A wavefront: each rank waits for the edge of the one before it, and the first for the last one's word. */
  async pipeline(world) {
    const line = new Uint16Array(512).fill(world.rank + 1);
    const progress = new BigInt64Array(1);
    for (let step = 0; step < STEPS; step++) {
      const at = 64 * (step % 8);
      if (world.rank === 1) await world.recv(line.subarray(at, at + 64), { from: 0 });
      for (let i = at + 1; i < at + 64; i++) line[i] += line[i - 1] ^ step;
      if (world.rank === 0) await world.send(line.subarray(at, at + 64), { to: 1 });
      if (step % 8 !== 7) continue;
      if (world.rank === 1) await world.send(BigInt64Array.of(BigInt(line[511])), { to: 0, tag: 9 });
      else await world.recv(progress, { tag: 9 });
    }
    return Number(progress[0]);
  },
};

async function main(names) {
  const runtime = await init();
  const { world } = runtime;
  const neighbours = { left: (world.rank + world.size - 1) % world.size, right: (world.rank + 1) % world.size };
  for (const name of names) {
    await world.barrier();
    const start = performance.now();
    const result = await programs[name](world, neighbours);
    const ns = ((performance.now() - start) * 1e6) / STEPS;
    if (world.rank === 0) console.log(`${name} ${ns.toFixed(1)}\n${name} result ${result.toFixed(6)}`);
  }
  await runtime.close();
}

main(process.argv.length > 2 ? process.argv.slice(2) : Object.keys(programs));
