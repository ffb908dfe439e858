// One rank of the soak. It prints a line of JSON for each sample, and fails on wrong data or a stall.
const { readdirSync } = require('node:fs');
const { init } = require('../../dist');
const { Workload } = require('../../dist/test/conformance/workload');

const STALL_MS = 30_000;
const { ms, samples, seed } = JSON.parse(process.argv[2]);
const mebibytes = (bytes) => Math.round((10 * bytes) / 2 ** 20) / 10;

async function main() {
  const runtime = await init();
  const workload = new Workload(runtime, seed);
  const start = performance.now();
  let [roundStart, longestMs, taken] = [start, 0, 0];

  // It does not touch the transports, so it cannot stand in for a wake-up that was missed.
  const watchdog = setTimeout(() => {
    console.error(`rank ${runtime.world.rank} stalled in round ${workload.totals.rounds}:`, runtime.pending());
    process.exit(1);
  }, STALL_MS).unref();

  function sample() {
    globalThis.gc();
    const { rss, heapUsed } = process.memoryUsage();
    const { bytes, ...counts } = workload.totals;
    const line = {
      seconds: Math.round((performance.now() - start) / 1000),
      ...counts,
      checkedMiB: Math.round(mebibytes(bytes)),
      sleeps: runtime.stats().progress_sleeps,
      longestMs: Math.round(longestMs),
      heapMiB: mebibytes(heapUsed),
      residentMiB: mebibytes(rss),
      descriptors: readdirSync('/proc/self/fd').length,
    };
    console.log(JSON.stringify(line));
    longestMs = 0;
    taken++;
  }

  await workload.run(() => {
    const now = performance.now();
    longestMs = Math.max(longestMs, now - roundStart);
    if (now - start >= ((taken + 1) * ms) / samples) sample();
    roundStart = performance.now();
    watchdog.refresh();
    return taken < samples;
  });
  await runtime.close();
}

void main();
