// Start-up time, memory and idle CPU of a rank, at several job sizes.
// Usage: node test/bench/startup.js [SIZE...]
const { execFileSync } = require('node:child_process');
const { readFileSync } = require('node:fs');

const megabytes = (field) =>
  Number(new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(readFileSync('/proc/self/smaps_rollup', 'utf8'))[1]) / 1024;
const cpuMs = (since) => Object.values(process.cpuUsage(since)).reduce((a, b) => a + b) / 1000;

async function beRank() {
  const [bareRss, start, cpuAtStart] = [megabytes('Rss'), performance.now(), process.cpuUsage()];
  const { init } = require('../../dist');
  const loaded = performance.now();
  const runtime = await init();
  const { world } = runtime;
  const result = {
    'require (ms)': loaded - start,
    'init (ms)': performance.now() - loaded,
    'CPU of both (ms)': cpuMs(cpuAtStart),
  };
  result['MB over bare Node'] = megabytes('Rss') - bareRss;

  const began = performance.now();
  await world.alltoall(new Uint8Array(1024 * world.size), { into: new Uint8Array(1024 * world.size) });
  for (let i = 0; i < 1000; i++) world.barrierSync();
  result['all-to-all, 1000 barriers (ms)'] = performance.now() - began;
  result['MB after those'] = megabytes('Rss') - bareRss;

  await world.recv(new Uint8Array(1), { timeout: 500 }).catch(() => {});
  const idleSince = process.cpuUsage();
  await world.recv(new Uint8Array(1), { timeout: 2000 }).catch(() => {});
  result['CPU while waiting (%)'] = cpuMs(idleSince) / 20;
  await world.barrier();
  console.log(JSON.stringify(result));
  await runtime.close();
}

function main(sizes) {
  const table = {};
  for (const size of sizes) {
    const output = execFileSync(process.execPath, [
      require.resolve('../../dist/cli/main'),
      'run',
      '-n',
      size,
      __filename,
    ]);
    const ranks = String(output)
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    for (const name of Object.keys(ranks[0])) {
      const median = ranks.map((rank) => rank[name]).sort((a, b) => a - b)[ranks.length >> 1];
      (table[name] ??= {})[`${size} ranks`] = +median.toFixed(1);
    }
  }
  console.table(table);
}

if (process.env.RANKWIRE_RANK) void beRank();
else main(process.argv.length > 2 ? process.argv.slice(2) : ['2', '8', '32']);
