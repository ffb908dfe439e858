// Times rankwire and its peers on the same cases, in alternating passes. See docs/performance.md.
const { mkdirSync, writeFileSync } = require('node:fs');
const { availableParallelism, cpus } = require('node:os');
const { join } = require('node:path');
const { Argument, Command, Option } = require('commander');
const { drawChart, formatTime } = require('./chart');
const { contendersFor, install } = require('./contenders');

const SUITES = {
  fresh: 'A fresh process',
  halo: 'A halo step',
  ordinary: 'Ordinary programs',
  service: 'A server and its worker',
  warm: 'Warmed up',
};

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

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** A variant of a case, such as `-promise`, is set against the peers' plain one, and left out of the mean. */
function summarize({ rankwire: ours, ...peers }) {
  const bestOf = (name) => Math.min(...Object.values(peers).map((times) => median(times[name] ?? [Infinity])));
  const cases = Object.entries(ours).map(([name, passes]) => {
    const [rankwire, best] = [median(passes), bestOf(name.replace(/-(promise|alloc|number|views)$/, ''))];
    const range = [Math.min(...passes), Math.max(...passes)];
    return { name, rankwire, range, best, ratio: Number((rankwire / best).toFixed(3)) };
  });
  const common = cases.filter(({ name }) => bestOf(name) < Infinity);
  return {
    cases,
    geometricMean: Math.exp(common.reduce((sum, { ratio }) => sum + Math.log(ratio), 0) / common.length),
  };
}

function printTable({ title, cases, geometricMean }) {
  const row = (name, ...cells) => console.log(name.padEnd(26) + cells.map((cell) => cell.padStart(22)).join(''));
  row(title, 'rankwire', 'its passes', 'best peer', 'ratio');
  for (const { name, rankwire, range, best, ratio } of cases) {
    row(name, formatTime(rankwire), range.map(formatTime).join(' to '), formatTime(best), ratio.toFixed(2));
  }
  row('geometric mean', '', '', '', geometricMean.toFixed(2));
}

function compare(suites, { over, ...options }) {
  if (options.install) install();
  if (!(options.passes >= 1)) program.error('--passes must be 1 or more');
  for (const suite of suites.length > 0 ? suites : Object.keys(SUITES)) {
    const contenders = contendersFor(suite, over);
    if (contenders.length === 1)
      program.error('No MPI was found: pass --install, or install libopenmpi-dev or libmpich-dev.');
    const times = race(contenders, options.passes);
    const machine = `${cpus()[0].model.trim()}, ${availableParallelism()} cores, Node ${process.versions.node}`;
    const isTcp = over === 'tcp' && suite !== 'service';
    const peer = suite === 'service' ? 'socket or IPC' : 'best MPI';
    const report = { title: `${SUITES[suite]}${isTcp ? ', over TCP' : ''}`, peer, machine, ...summarize(times), times };
    printTable(report);
    const file = join(options.out, isTcp ? `${suite}-tcp` : suite);
    mkdirSync(options.out, { recursive: true });
    writeFileSync(`${file}.json`, `${JSON.stringify(report)}\n`);
    writeFileSync(`${file}.svg`, drawChart(report));
  }
}

const program = new Command('npm run compare --')
  .addArgument(new Argument('[suites...]', 'what to compare; all unless given').choices(Object.keys(SUITES)))
  .addOption(new Option('--over <path>', "the ranks' way to each other").choices(['shm', 'tcp']).default('shm'))
  .option('--passes <count>', 'turns for each contender, of which the median counts', Number, 5)
  .option('--out <folder>', 'where the JSON and the charts go', join(__dirname, '../../../docs/charts'))
  .option('--install', 'first install Open MPI and MPICH from conda-forge, with micromamba')
  .action(compare);
program.parse();
