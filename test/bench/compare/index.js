// Times rankwire and the installed MPIs on the same cases, in alternating passes. See docs/performance.md.
const { mkdirSync, writeFileSync } = require('node:fs');
const { availableParallelism, cpus } = require('node:os');
const { join } = require('node:path');
const { Argument, Command } = require('commander');
const { drawChart, formatTime } = require('./chart');
const { install, peersFor, rankwireFor } = require('./contenders');

const TITLES = { shm: 'Shared memory', tcp: 'Loopback TCP' };

function showProgress(done, total, doing) {
  const line = `[${'#'.repeat(done).padEnd(total, '.')}] ${doing}`;
  process.stderr.write(process.stderr.isTTY ? `\r\x1b[K${done === total ? '' : line}` : `${line}\n`);
}

/** Virtual cores move, and times with them, so the contenders take turns. Gives every pass's time, by contender and case. */
function race(contenders, passes) {
  const times = Object.fromEntries(contenders.map(({ name }) => [name, {}]));
  const turns = Array.from({ length: passes }, () => contenders).flat();
  turns.forEach(({ name, run }, turn) => {
    showProgress(turn, turns.length, name);
    try {
      for (const [benchCase, ns] of Object.entries(run())) (times[name][benchCase] ??= []).push(ns);
    } catch (error) {
      if (name === 'rankwire') throw error;
      console.error(`\n${name} did not finish a pass: ${error.message.split('\n')[0]}`);
    }
  });
  showProgress(turns.length, turns.length, 'done');
  return times;
}

/** One cache line's trip between the cores, or one core's plain copy, as yardstick.c measures them. */
function hardwareLimit(name, fastest) {
  if (/^(latency-8B|barrier|allreduce-8B)/.test(name)) return fastest('limit-flag');
  return /^(latency|put|allreduce)-1MiB/.test(name) ? fastest('limit-copy-1MiB') : undefined;
}

function summarize({ rankwire: ours, ...peers }) {
  const fastest = (name) => {
    const passes = Object.values(peers).flatMap((times) => times[name] ?? []);
    return passes.length > 0 ? Math.min(...passes) : undefined;
  };
  const cases = Object.entries(ours).map(([name, passes]) => {
    const [rankwire, best] = [Math.min(...passes), fastest(name.replace(/-(promise|alloc)$/, ''))];
    return { name, rankwire, best, ratio: Number((rankwire / best).toFixed(3)), limit: hardwareLimit(name, fastest) };
  });
  const common = cases.filter(({ name }) => fastest(name));
  return {
    cases,
    geometricMean: Math.exp(common.reduce((sum, { ratio }) => sum + Math.log(ratio), 0) / common.length),
  };
}

function printTable({ title, cases, geometricMean }) {
  const row = (name, ...cells) => console.log(name.padEnd(22) + cells.map((cell) => cell.padStart(16)).join(''));
  row(title, 'rankwire', 'best MPI', 'ratio', 'hardware limit');
  for (const { name, rankwire, best, ratio, limit } of cases) {
    row(name, formatTime(rankwire), formatTime(best), ratio.toFixed(2), limit ? formatTime(limit) : '');
  }
  row('geometric mean', '', '', geometricMean.toFixed(2));
}

function compare(paths, options) {
  if (options.install) install();
  if (!(options.passes >= 1)) program.error('--passes must be 1 or more');
  for (const path of paths.length > 0 ? paths : Object.keys(TITLES)) {
    const peers = peersFor(path);
    if (peers.length === 0)
      program.error('No MPI was found: pass --install, or install libopenmpi-dev or libmpich-dev.');
    const times = race([...peers, rankwireFor(path)], options.passes);
    const machine = `${cpus()[0].model.trim()}, ${availableParallelism()} cores, Node ${process.versions.node}`;
    const report = { title: TITLES[path], machine, ...summarize(times), times };
    printTable(report);
    mkdirSync(options.out, { recursive: true });
    writeFileSync(join(options.out, `${path}.json`), `${JSON.stringify(report)}\n`);
    writeFileSync(join(options.out, `${path}.svg`), drawChart(report));
  }
}

const program = new Command('npm run compare --')
  .addArgument(new Argument('[paths...]', 'what to compare; both unless given').choices(Object.keys(TITLES)))
  .option('--passes <count>', 'turns for each contender, which keeps its fastest', Number, 5)
  .option('--out <folder>', 'where the JSON and the charts go', join(__dirname, '../../../docs/charts'))
  .option('--install', 'first install Open MPI and MPICH from conda-forge, with micromamba')
  .action(compare);
program.parse();
