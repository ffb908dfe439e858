// What tracing adds to a call, in a fresh process: a rank sends to itself and receives, so nothing else is waited for.
// Usage: node test/bench/trace.js
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { init, launch } = require('../../dist');

const ROUNDS = 200_000;
const PASSES = 5;

async function beRank(form) {
  const { world } = await init();
  const data = new Float64Array(1);
  const start = performance.now();
  for (let round = 0; round < ROUNDS; round++) {
    if (form === 'Sync') {
      world.sendSync(data, { to: 0 });
      world.recvSync(data, { from: 0 });
    } else {
      await world.send(data, { to: 0 });
      await world.recv(data, { from: 0 });
    }
  }
  console.log(((performance.now() - start) * 1e6) / (2 * ROUNDS));
}

async function main() {
  const folder = mkdtempSync(join(tmpdir(), 'rankwire-trace-'));
  const settings = {
    off: {},
    trace_counters: { trace_counters: true },
    trace_file: { trace_file: join(folder, 'trace.json') },
  };
  const table = {};
  for (const [name, params] of Object.entries(settings)) {
    for (const form of ['Sync', 'promise']) {
      const times = [];
      for (let pass = 0; pass < PASSES; pass++) {
        const { ranks } = await launch({ size: 1, args: [__filename, form], params, capture: true });
        times.push(Number(ranks[0].stdout));
      }
      (table[name] ??= {})[`${form} (ns a call)`] = Math.round(times.sort((a, b) => a - b)[PASSES >> 1]);
    }
  }
  rmSync(folder, { recursive: true });
  console.table(table);
}

void (process.env.RANKWIRE_RANK ? beRank(process.argv[2]) : main());
