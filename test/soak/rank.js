// One rank of the soak. It reports to index.js in lines of JSON, and throws on wrong data or an unexplained failure.
const assert = require('node:assert/strict');
const { readdirSync } = require('node:fs');
const { init } = require('../../dist');
const { range, shuffled } = require('../../dist/test/conformance/tools');
const { Workload } = require('../../dist/test/conformance/workload');
const { Round } = require('./round');

const ACTS = Object.entries({ ...require('./pair-acts').acts, ...require('./group-acts').acts });
const HEARTBEAT_MS = 500;
/** Each shrink keeps a little memory, so a job in which nobody dies makes few. */
const ROUNDS_PER_IDLE_SHRINK = 200;

const { ms, samples, seed, survivors } = JSON.parse(process.argv[2]);
const report = (line) => console.log(JSON.stringify(line));
const mebibytes = (bytes) => Math.round((10 * bytes) / 2 ** 20) / 10;

class Soak {
  totals = { rounds: 0, checks: 0, bytes: 0, shrinks: 0 };
  place = 'the start';
  longestMs = 0;
  lastHeartbeat = -Infinity;

  constructor(runtime) {
    this.runtime = runtime;
    this.team = runtime.world.dup();
    this.workload = new Workload(runtime, seed);
  }

  async run() {
    const { world } = this.runtime;
    while (this.team.size > survivors) await this.shrink(await this.playRound());
    const start = performance.now();
    for (let taken = 0, more = true; more; more = (await this.team.allreduce(samples - taken, { op: 'max' })) > 0) {
      const [loss] = await this.playRound();
      if (loss) throw loss.error;
      // Its wildcard receives and cancellations need every rank of the world.
      let rounds = 2;
      this.enter('the workload');
      if (survivors === world.size) await this.workload.run(() => --rounds > 0);
      if (this.totals.rounds % ROUNDS_PER_IDLE_SHRINK === 1) await this.shrink([]);
      if (taken < samples && performance.now() - start >= ((taken + 1) * ms) / samples) {
        this.sample();
        taken++;
      }
    }
    const members = new Int32Array(this.team.size);
    await this.team.allgather(Int32Array.of(world.rank), { into: members });
    report({ members: [...members] });
  }

  /** Plays every act once, in an order that the seed gives, and returns the failures that claim a death. */
  async playRound() {
    const { runtime, team, totals } = this;
    const [losses, start] = [[], performance.now()];
    for (const index of shuffled(range(ACTS.length), seed + 7919 * totals.rounds)) {
      const [name, act] = ACTS[index];
      this.enter(name);
      const round = new Round({ runtime, team, totals, losses, keys: [seed, totals.rounds, index] });
      await act(round);
      round.end();
    }
    totals.rounds++;
    this.longestMs = Math.max(this.longestMs, performance.now() - start);
    return losses;
  }

  /** Goes on among the living, and checks that each failure had a death behind it. */
  async shrink(losses) {
    this.enter('shrink');
    const old = this.team;
    // A rank that dies within the first shrink may still be in its result.
    const first = await old.shrink();
    this.team = await first.shrink();
    this.totals.shrinks += 2;
    assert(this.team.size >= survivors, 'shrink left out a living rank');
    for (const { ranks, error } of losses) {
      const hasDied = (rank) => rank >= 0 && isLost(old, rank);
      assert(this.team.size < old.size && ranks.some(hasDied), error);
    }
    old.free();
    first.free();
  }

  enter(act) {
    this.place = `round ${this.totals.rounds}, ${act}, among ${this.team.size}`;
    if (performance.now() - this.lastHeartbeat < HEARTBEAT_MS) return;
    this.lastHeartbeat = performance.now();
    report({ place: this.place });
  }

  sample() {
    // The second collection waits until the first has freed its buffers.
    globalThis.gc();
    globalThis.gc();
    const { rss, heapUsed } = process.memoryUsage();
    const { totals, workload } = this;
    const sample = {
      seconds: Math.round(process.uptime()),
      rounds: totals.rounds,
      checks: totals.checks + workload.totals.messages + workload.totals.puts,
      checkedMiB: Math.round(mebibytes(totals.bytes + workload.totals.bytes)),
      shrinks: totals.shrinks,
      longestMs: Math.round(this.longestMs),
      heapMiB: mebibytes(heapUsed),
      residentMiB: mebibytes(rss),
      descriptors: readdirSync('/proc/self/fd').length,
    };
    this.longestMs = 0;
    report({ sample });
  }
}

function isLost(communicator, rank) {
  try {
    communicator.peek({ from: rank, tag: 2 ** 30 });
    return false;
  } catch (error) {
    return error.code === 'PEER_LOST';
  }
}

async function main() {
  const runtime = await init();
  const soak = new Soak(runtime);
  process.on('uncaughtExceptionMonitor', () => report({ failedIn: soak.place }));
  await soak.run();
  await runtime.close();
}

void main();
