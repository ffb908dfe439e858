// The cases of fresh.js, in their order.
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

module.exports = { MIB, PLAN, WINDOW };
