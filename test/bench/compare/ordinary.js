// Small programs, written as people write them: new views and options at each call, several types of array, several
// call sites. Each is timed whole, from its first call. ordinary.c has their twins. Prints "name nanoseconds-a-step".
const { init, ANY_SOURCE } = require('../../../dist');
const { isWanted, scaled } = require('./arguments');

const STEPS = scaled(200_000);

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

  /** Implicit diffusion on a ring, by conjugate gradients. A step is one iteration, and every 20 start a new system. */
  gradients(world, { left, right }) {
    const cells = 64;
    const [x, residual, product] = Array.from({ length: 3 }, () => new Float64Array(cells));
    const direction = new Float64Array(cells + 2);
    let [norm, total] = [0, 0];
    for (let step = 0; step < STEPS; step++) {
      if (step % 20 === 0) {
        let own = 0;
        for (let i = 0; i < cells; i++) {
          direction[i + 1] = residual[i] = 0.5 * x[i] + ((i * i + step + world.rank) % 11);
          own += residual[i] * residual[i];
        }
        x.fill(0);
        norm = world.allreduceSync(own, { op: 'sum' });
      }
      world.sendrecvSync(direction.subarray(1, 2), { to: left, into: direction.subarray(cells + 1), from: right });
      world.sendrecvSync(direction.subarray(cells, cells + 1), {
        to: right,
        into: direction.subarray(0, 1),
        from: left,
      });
      let [curvature, ownNorm] = [0, 0];
      for (let i = 0; i < cells; i++) {
        product[i] = 9 * direction[i + 1] - 4 * (direction[i] + direction[i + 2]);
        curvature += direction[i + 1] * product[i];
      }
      const alpha = norm / world.allreduceSync(curvature, { op: 'sum' });
      for (let i = 0; i < cells; i++) {
        x[i] += alpha * direction[i + 1];
        residual[i] -= alpha * product[i];
        ownNorm += residual[i] * residual[i];
      }
      const nextNorm = world.allreduceSync(ownNorm, { op: 'sum' });
      const beta = nextNorm / norm;
      for (let i = 0; i < cells; i++) direction[i + 1] = residual[i] + beta * direction[i + 1];
      norm = nextNorm;
      total += x[0];
    }
    return total;
  },

  /** Mini-batch k-means in the plane, by promises. Every 100 steps, one rank seeds the centres anew. */
  async 'k-means'(world) {
    const [clusters, batch] = [4, 32];
    const points = Float64Array.from({ length: 2 * 1024 }, (_, i) => (i * i + 31 * world.rank) % 101);
    const centres = new Float64Array(2 * clusters);
    const [sums, counts] = [new Float64Array(2 * clusters), new Int32Array(clusters)];
    let total = 0;
    for (let step = 0; step < STEPS; step++) {
      const first = 2 * ((step * batch) % 1024);
      if (step % 100 === 0) {
        centres.set(points.subarray(first, first + 2 * clusters));
        await world.broadcast(centres, { root: (step / 100) % world.size });
      }
      sums.fill(0);
      counts.fill(0);
      for (let i = first; i < first + 2 * batch; i += 2) {
        let nearest = 0;
        for (let k = 0, least = Infinity; k < clusters; k++) {
          const dx = points[i] - centres[2 * k];
          const dy = points[i + 1] - centres[2 * k + 1];
          if (dx * dx + dy * dy >= least) continue;
          least = dx * dx + dy * dy;
          nearest = k;
        }
        sums[2 * nearest] += points[i];
        sums[2 * nearest + 1] += points[i + 1];
        counts[nearest]++;
      }
      await world.allreduce(sums, { op: 'sum', into: sums });
      await world.allreduce(counts, { op: 'sum', into: counts });
      for (let i = 0; i < 2 * clusters; i++)
        if (counts[i >> 1] > 0) centres[i] += 0.25 * (sums[i] / counts[i >> 1] - centres[i]);
      total += centres[step % (2 * clusters)];
    }
    return total;
  },

  /** Rank 0 deals out candidates. Each rank keeps those that pass a test, and rank 0 collects however many there are. */
  survivors(world) {
    const share = 32;
    const candidates = Float64Array.from({ length: world.size * share }, (_, i) => (i * i) % 97);
    const [mine, counts] = [new Float64Array(share), new Int32Array(world.size)];
    let total = 0;
    for (let step = 0; step < STEPS; step++) {
      world.scatterSync(candidates, { root: 0, into: mine });
      let kept = 0;
      for (let i = 0; i < share; i++) if (mine[i] > step % 97) mine[kept++] = (mine[i] * 5 + step) % 97;
      world.gatherSync(Int32Array.of(kept), { root: 0, into: counts });
      world.gatherSync(mine.subarray(0, kept), world.rank === 0 ? { root: 0, into: candidates, counts } : { root: 0 });
      total += candidates[0];
    }
    return total;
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

main(Object.keys(programs).filter(isWanted));
