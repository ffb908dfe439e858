// Plays random rounds of every kind of call for a long time, and checks every byte:
//   npm run soak -- --minutes 10 --transport tcp         one job, whose memory and descriptors must stay level
//   npm run soak -- --minutes 10 -n 5 --kills 3          job after job, in which ranks are killed and the rest shrink
const { positiveInteger, RankwireCommand } = require('../../dist/cli/command');
const { runSoakJob } = require('./job');

const SAMPLES = 10;
/** From the third sample on, when caches have filled and the code is compiled. */
const ALLOWED_GROWTH = { heapMiB: 8, residentMiB: 96, descriptors: 0 };

let hasHeading = false;

function printRow(row) {
  const print = (cells) => console.log(cells.map((cell) => String(cell).padStart(12)).join(''));
  if (!hasHeading) print(Object.keys(row));
  hasHeading = true;
  print(Object.values(row));
}

/** The allocator's share of resident memory comes and goes, so the least of the last samples counts. */
function findGrowth(samples, rank) {
  return Object.entries(ALLOWED_GROWTH).flatMap(([name, allowed]) => {
    const values = samples.map((sample) => sample[name]);
    const [early, late] = [Math.max(...values.slice(0, 3)), Math.min(...values.slice(-3))];
    return late - early > allowed ? [`${name} grew from ${early} to ${late} on rank ${rank}`] : [];
  });
}

async function soakOneJob(options) {
  const job = { ...options, ms: options.minutes * 60e3, samples: SAMPLES };
  const { faults, samples } = await runSoakJob(job, (rank, sample) => printRow({ rank, ...sample }));
  if (faults.length === 0) faults.push(...samples.flatMap(findGrowth));
  return { seed: options.seed, faults, summary: 'memory and descriptors stayed level' };
}

/** Each job has the next seed, so `--seed` starts at the one that failed. */
async function soakWithKills(options) {
  const end = performance.now() + options.minutes * 60e3;
  for (let seed = options.seed; ; seed++) {
    const { faults, samples } = await runSoakJob(
      { ...options, seed, ms: options.killInterval / 4, samples: 1 },
      () => {},
    );
    if (faults.length === 0) printRow({ seed, ...samples.flat()[0] });
    const jobs = seed - options.seed + 1;
    if (faults.length > 0 || performance.now() >= end) {
      return { seed, faults, summary: `${jobs} jobs went on after ${jobs * options.kills} kills` };
    }
  }
}

async function soak({ transport, mca = [], kills = 0, ...rest }, command) {
  if (kills >= rest.np) command.error(`error: --kills must leave a rank alive, so be less than ${rest.np}`);
  if (!(rest.minutes >= 0)) command.error('error: --minutes must be a number, 0 or more');
  const options = { ...rest, kills, mca: transport ? [...mca, ['transport', `${transport},self`]] : mca };
  const { seed, faults, summary } = await (kills > 0 ? soakWithKills(options) : soakOneJob(options));
  if (faults.length === 0) return console.log(`No lost or wrong byte and no hang; ${summary}.`);
  process.exitCode = 1;
  console.log(faults.map((fault) => `seed ${seed}: ${fault}`).join('\n'));
}

new RankwireCommand('soak')
  .option('--minutes <number>', 'how long to run', Number, 1)
  .option('-n, --np <ranks>', 'the size of a job', positiveInteger, 3)
  .option('--transport <name>', 'the only transport between ranks, such as shm or tcp')
  .option('--seed <number>', 'chooses the traffic and the kills', positiveInteger, 1)
  .option('--kills <ranks>', 'kills this many ranks of each job, and runs job after job', positiveInteger)
  .option('--kill-interval <ms>', 'the usual time between two kills', positiveInteger, 2000)
  .option('--stall <ms>', 'how long without progress counts as a hang', positiveInteger, 30_000)
  .mcaOption()
  .action(soak)
  .parseAsync();
