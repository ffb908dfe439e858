// A fixed amount of work in a fresh process, timed as the OSU benchmarks are: a few untimed steps of each case, then
// the mean of a fixed number, on the slower rank. Compilation, collection and sleeps all count. fresh.c is its twin.
const assert = require('node:assert');
const { init } = require('../../../dist');
const { isWanted, scaled } = require('./arguments');
const { MIB, PLAN, WINDOW } = require('./fresh-plan');

/** Rank 0's doubles count from 0, and rank 1's from 1. */
const counting = Float64Array.from({ length: 2 * MIB + 1 }, (_, i) => i);
const sourceOf = (rank) => new Uint8Array(counting.buffer, 8 * rank, 16 * MIB);
const source = new Uint8Array(16 * MIB);
const target = new Uint8Array(16 * MIB).fill(1);
const doubles = ({ buffer, length }) => new Float64Array(buffer, 0, length / 8);

/** Each case gives the function that runs its steps. */
function casesFor(world) {
  const { rank } = world;
  const [out, back, empty] = [{ to: 1 - rank }, { from: 1 - rank }, new Uint8Array(0)];
  return {
    latency: (data, into) => (steps) => {
      while (steps--) {
        if (rank === 0) world.sendSync(data, out);
        world.recvSync(into, back);
        if (rank === 1) world.sendSync(data, out);
      }
    },
    stream(data) {
      const slots = Array.from({ length: WINDOW }, (_, i) => target.subarray(i * data.length, (i + 1) * data.length));
      return async (steps) => {
        while (steps--) {
          await Promise.all(slots.map((slot) => (rank === 0 ? world.send(data, out) : world.recv(slot, back))));
          await (rank === 0 ? world.recv(empty, back) : world.send(empty, out));
        }
      };
    },
    ring: (data, into) => async (steps) => {
      while (steps--) await Promise.all([world.recv(into, back), world.send(data, out)]);
    },
    barrier: () => (steps) => {
      while (steps--) world.barrierSync();
    },
    broadcast: (_, into) => (steps) => {
      while (steps--) world.broadcastSync(into, { root: steps % 2 });
    },
    allreduce(data, into) {
      const [operand, options] = [doubles(data), { op: 'sum', into: doubles(into) }];
      return (steps) => {
        while (steps--) world.allreduceSync(operand, options);
      };
    },
    allgather(data) {
      const options = { into: target.subarray(0, 2 * data.length) };
      return (steps) => {
        while (steps--) world.allgatherSync(data, options);
      };
    },
    alltoall({ length }) {
      const [data, options] = [source.subarray(0, 2 * length), { into: target.subarray(0, 2 * length) }];
      return (steps) => {
        while (steps--) world.alltoallSync(data, options);
      };
    },
  };
}

/** Whether the timed steps of a case have left the right bytes in `target`. */
function isDelivered(kind, rank, bytes, steps) {
  const holds = (slot, sender, part = 0) =>
    Buffer.compare(
      target.subarray(slot * bytes, (slot + 1) * bytes),
      sourceOf(sender).subarray(part * bytes, (part + 1) * bytes),
    ) === 0;
  if (kind === 'stream') return rank === 0 || Array.from({ length: WINDOW }, (_, i) => holds(i, 0)).every(Boolean);
  if (kind === 'broadcast') return holds(0, (steps - 1) % 2);
  if (kind === 'allreduce') return doubles(target.subarray(0, bytes)).every((sum, i) => sum === 2 * i + 1);
  if (kind === 'allgather') return holds(0, 0) && holds(1, 1);
  if (kind === 'alltoall') return holds(0, 0, rank) && holds(1, 1, rank);
  return holds(0, 1 - rank);
}

async function main() {
  const runtime = await init();
  const { world } = runtime;
  const cases = casesFor(world);
  source.set(sourceOf(world.rank));
  for (const [name, bytes, plannedSteps, operations = 1] of PLAN.filter(([name]) => isWanted(name))) {
    const [[kind], steps] = [name.split('-'), scaled(plannedSteps)];
    const [data, into] = [source.subarray(0, bytes), target.subarray(0, bytes)];
    const run = cases[kind](data, into);
    await run(Math.floor(steps / 100) + 2);
    // What the untimed steps delivered must not pass the check.
    target.fill(1, 0, kind === 'stream' ? WINDOW * bytes : 2 * bytes);
    if (kind === 'broadcast') into.set(data);
    world.barrierSync();
    const start = performance.now();
    await run(steps);
    const ms = world.allreduceSync(performance.now() - start, { op: 'max' });
    assert(isDelivered(kind, world.rank, bytes, steps), `${name} delivered wrong bytes`);
    if (world.rank === 0) console.log(name, ((ms * 1e6) / steps / operations).toFixed(1));
  }
  await runtime.close();
}

main();
