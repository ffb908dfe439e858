// A fixed amount of work in a fresh process, timed as the OSU benchmarks are: a few untimed steps of each case, then
// the mean of a fixed number, on the slower rank. Compilation, collection and sleeps all count. fresh.c is its twin.
const assert = require('node:assert');
const { init } = require('../../../dist');

const [KIB, MIB, WINDOW] = [2 ** 10, 2 ** 20, 64];

/** Name, bytes, steps, and the operations in a step. */
const PLAN = [
  ['latency-8B', 8, 10_000, 2],
  ['latency-1KiB', KIB, 10_000, 2],
  ['latency-64KiB', 64 * KIB, 1000, 2],
  ['latency-1MiB', MIB, 1000, 2],
  ['stream-8B', 8, 1000, WINDOW],
  ['stream-64KiB', 64 * KIB, 100, WINDOW],
  ['ring-1KiB', KIB, 10_000],
  ['ring-1MiB', MIB, 500],
  ['barrier', 0, 10_000],
  ['broadcast-8B', 8, 10_000],
  ['broadcast-1MiB', MIB, 200],
  ['allreduce-8B', 8, 10_000],
  ['allreduce-64KiB', 64 * KIB, 1000],
  ['allreduce-16MiB', 16 * MIB, 20],
  ['allgather-1KiB', KIB, 2000],
  ['alltoall-64KiB', 64 * KIB, 200],
];

const source = new Uint8Array(Float64Array.from({ length: 2 * MIB }, (_, i) => i).buffer);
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

async function main() {
  const runtime = await init();
  const { world } = runtime;
  const cases = casesFor(world);
  for (const [name, bytes, steps, operations = 1] of PLAN) {
    const [kind] = name.split('-');
    const [data, into] = [source.subarray(0, bytes), target.subarray(0, bytes).fill(1)];
    const run = cases[kind](data, into);
    await run(Math.floor(steps / 100) + 2);
    world.barrierSync();
    const start = performance.now();
    await run(steps);
    const ms = world.allreduceSync(performance.now() - start, { op: 'max' });
    if (kind === 'allreduce') assert(doubles(into).every((sum, i) => sum === 2 * i));
    if (kind === 'latency' || kind === 'ring') assert(Buffer.compare(data, into) === 0);
    if (world.rank === 0) console.log(name, ((ms * 1e6) / steps / operations).toFixed(1));
  }
  await runtime.close();
}

main();
