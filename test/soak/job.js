const { join } = require('node:path');
const { launch } = require('../../dist');
const { range, seededRandom, shuffled } = require('../../dist/test/conformance/tools');

/** How long the ranks get to say what they wait for, or to finish printing an error. */
const LAST_WORDS_MS = 1500;

/** Who is killed, and how long after the start. One kill in three comes while the ranks recover from the last. */
function planKills({ np, kills, killInterval, seed }) {
  const random = seededRandom(Math.imul(seed, 0x9e3779b1));
  let afterMs = 0;
  return shuffled(range(np), random(2 ** 30))
    .slice(0, kills)
    .map((rank, index) => ({
      rank,
      afterMs: (afterMs += random(index > 0 && random(3) === 0 ? 30 : 2 * killInterval)),
    }));
}

/**
 * Runs one job of rank.js, which goes on for `ms` after its last kill. Gives each rank's samples, and the faults.
 * The watch for hangs is kept here, since a rank that is stuck in a Sync call runs no timer.
 */
async function runSoakJob(options, onSample) {
  const { np, ms, seed, mca, stall, kills } = options;
  const victims = planKills(options);
  const survivors = range(np).filter((rank) => !victims.some((victim) => victim.rank === rank));
  const ranks = range(np).map(() => ({ place: null, samples: [] }));
  const [faults, timers, stop] = [[], [], new AbortController()];

  function fail(fault) {
    faults.push(fault);
    timers.forEach(clearTimeout);
    timers.push(setTimeout(() => stop.abort(), LAST_WORDS_MS));
  }

  const watchdog = setTimeout(() => {
    fail(
      `no rank has moved for ${stall} ms. Last seen: ${ranks.map(({ place }, rank) => `${rank} in ${place}`).join('; ')}`,
    );
    // The launcher passes it on, and each rank prints what it waits for.
    process.kill(process.pid, 'SIGUSR2');
  }, stall);
  timers.push(watchdog);

  function receive(rank, { sample, failedIn, ...news }) {
    const wasStarting = ranks.some(({ place }) => place === null);
    Object.assign(ranks[rank], news);
    if (wasStarting && ranks.every(({ place }) => place !== null)) {
      timers.push(
        ...victims.map((victim) => setTimeout(() => process.kill(ranks[victim.rank].pid, 'SIGKILL'), victim.afterMs)),
      );
    }
    if (failedIn) fail(`rank ${rank} failed in ${failedIn}`);
    if (faults.length === 0) watchdog.refresh();
    if (!sample) return;
    ranks[rank].samples.push(sample);
    onSample(rank, sample);
  }

  const plan = { ms, samples: options.samples, seed, survivors: survivors.length };
  const { ranks: exits } = await launch({
    size: np,
    args: ['--expose-gc', join(__dirname, 'rank.js'), JSON.stringify(plan)],
    params: [...mca, ['report_signal', 'SIGUSR2']],
    foreground: true,
    keepGoing: kills > 0,
    signal: stop.signal,
    onSpawn: (rank, pid) => (ranks[rank].pid = pid),
    onOutput(rank, stream, lines) {
      if (stream === 'stderr') return process.stderr.write(lines);
      for (const line of lines.trimEnd().split('\n')) receive(rank, JSON.parse(line));
    },
  });
  timers.forEach(clearTimeout);

  for (const { rank, code, signal } of faults.length > 0 ? [] : exits) {
    const survives = survivors.includes(rank);
    if (survives ? code !== 0 : signal !== 'SIGKILL') faults.push(`rank ${rank} ended with ${signal ?? code}`);
    else if (survives && String(ranks[rank].members) !== String(survivors)) {
      faults.push(`rank ${rank} ended among ranks ${ranks[rank].members}, not ${survivors}`);
    }
  }
  return { faults, samples: ranks.map(({ samples }) => samples) };
}

module.exports = { runSoakJob };
