// Runs the provider suite's random workload for a long time: npm run soak -- --minutes 10 --mca transport ofi
const { join } = require('node:path');
const { launch } = require('../../dist');
const { positiveInteger, RankwireCommand } = require('../../dist/cli/command');

const SAMPLES = 10;
/** From the second sample on, when caches have filled and the code is compiled. */
const ALLOWED_GROWTH = { heapMiB: 8, residentMiB: 96, descriptors: 0 };

async function soak({ minutes, np, seed, mca }) {
  const samples = Array.from({ length: np }, () => []);
  const print = (cells) => console.log(cells.map((cell) => String(cell).padStart(12)).join(''));
  const { status } = await launch({
    size: np,
    args: ['--expose-gc', join(__dirname, 'rank.js'), JSON.stringify({ ms: minutes * 60e3, samples: SAMPLES, seed })],
    params: mca,
    foreground: true,
    onOutput(rank, stream, lines) {
      if (stream === 'stderr') return process.stderr.write(lines);
      for (const line of lines.trimEnd().split('\n')) {
        const sample = JSON.parse(line);
        if (samples.flat().length === 0) print(['rank', ...Object.keys(sample)]);
        samples[rank].push(sample);
        print([rank, ...Object.values(sample)]);
      }
    },
  });
  const faults = status === 0 ? samples.flatMap(findGrowth) : [`a rank ended with status ${status}`];
  if (faults.length > 0) process.exitCode = 1;
  console.log(faults.join('\n') || 'No lost or wrong byte and no stall; memory and descriptors stayed level.');
}

function findGrowth(samples, rank) {
  const [early, last] = [samples[1] ?? samples[0], samples.at(-1)];
  return Object.entries(ALLOWED_GROWTH)
    .filter(([name, allowed]) => last[name] - early[name] > allowed)
    .map(([name]) => `${name} grew from ${early[name]} to ${last[name]} on rank ${rank}`);
}

new RankwireCommand('soak')
  .option('--minutes <number>', 'how long to run', Number, 1)
  .option('-n, --np <ranks>', 'the size of the job', positiveInteger, 3)
  .option('--seed <number>', 'chooses the traffic', positiveInteger, 1)
  .mcaOption()
  .action(soak)
  .parseAsync();
