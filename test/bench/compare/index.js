// Times rankwire and its peers on the same cases, in alternating passes. See docs/performance.md.
const { mkdirSync, writeFileSync } = require('node:fs');
const { availableParallelism, cpus } = require('node:os');
const { join } = require('node:path');
const { Argument, Command, InvalidArgumentError } = require('commander');
const { drawChart, formatTime } = require('./chart');
const { contendersFor, setupsFor } = require('./contenders');
const { install } = require('./mpis');
const { SUITES, casesOf } = require('./suites');
const { summarize } = require('./summary');

const TRANSPORTS = ['shm', 'tcp', 'ofi'];
const CHARTS = join(__dirname, '../../../docs/charts');

function showProgress(done, total, doing) {
  const line = `[${done + 1}/${total}] ${doing}`;
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${done === total ? '' : line}`);
  else if (done < total) console.error(line);
}

/** A peer that breaks down loses that pass. rankwire may not. */
function runPass({ name, run, peers }) {
  try {
    return run();
  } catch (error) {
    if (peers) throw error;
    console.error(`\n${name} did not finish a pass: ${error.message.split('\n')[0]}`);
    return { times: {} };
  }
}

/** Virtual cores move, and times with them, so the contenders take turns. Gives every pass's time, by contender and case. */
function race(contenders, passes) {
  const timesOf = new Map(contenders.map((contender) => [contender, {}]));
  const firstResults = {};
  const turns = Array.from({ length: passes }, () => contenders).flat();
  turns.forEach((contender, turn) => {
    showProgress(turn, turns.length, contender.name);
    const { times, results = {} } = runPass(contender);
    for (const [name, result] of Object.entries(results)) {
      const first = (firstResults[name] ??= { result, by: contender.name });
      if (result !== first.result)
        throw new Error(`${name} gave ${result} on ${contender.name}, and ${first.result} on ${first.by}.`);
    }
    for (const [name, ns] of Object.entries(times)) (timesOf.get(contender)[name] ??= []).push(ns);
  });
  showProgress(turns.length, turns.length);
  return timesOf;
}

function printTable({ title, machine, cases, geometricMean, meanRange }) {
  const widths = [10, 21, 11, 21, 7];
  const row = (name, cells, peer = '') =>
    console.log(`${name.padEnd(22)}${cells.map((cell, i) => cell.padStart(widths[i])).join('')}  ${peer}`.trimEnd());
  const span = (range) => range.map(formatTime).join(' to ');
  console.log(`\n${title}. ${machine}`);
  row('', ['rankwire', 'its passes', 'best peer', 'its passes', 'ratio']);
  for (const { name, rankwire, range, best, bestRange, bestPeer, ratio } of cases)
    row(name, [formatTime(rankwire), span(range), formatTime(best), span(bestRange), ratio.toFixed(2)], bestPeer);
  row(
    'geometric mean',
    ['', '', '', '', geometricMean.toFixed(2)],
    `passes ${meanRange.map((x) => x.toFixed(2)).join(' to ')}`,
  );
}

/** Such as "fresh", or "fresh-ofi-1.17-x10-node26": it leaves out shm, a scale of 1 and the Node that runs this. */
function fileNameOf(suite, { over, node, libfabric }, scale) {
  const otherNode = node !== process.versions.node && `node${parseInt(node)}`;
  return [suite, over !== 'shm' && over, libfabric?.version, scale !== 1 && `x${scale}`, otherNode]
    .filter(Boolean)
    .join('-');
}

function compareSuite(suite, setups, options) {
  const ours = contendersFor(suite, setups, options);
  const timesOf = race([...new Set(ours.flatMap((contender) => [...contender.peers, contender]))], options.passes);
  const scale = suite === 'warm' ? 1 : options.scale;
  const out = options.out ?? (options.cases ? null : CHARTS);
  for (const contender of ours) {
    const { setup, software, peers } = contender;
    const peerTimes = Object.fromEntries(peers.map((peer) => [peer.name, timesOf.get(peer)]));
    const report = {
      title: `${SUITES[suite].title}, over ${setup.over}${scale === 1 ? '' : `, ${scale} times the steps`}`,
      peer: suite !== 'service' ? 'best MPI' : setup.over === 'shm' ? 'socket or IPC' : 'TCP socket',
      machine: `${cpus()[0].model.trim()}, ${availableParallelism()} cores, ${software}`,
      ...setup,
      scale,
      ...summarize(timesOf.get(contender), peerTimes),
      times: { ...peerTimes, rankwire: timesOf.get(contender) },
    };
    printTable(report);
    if (out === null) continue;
    const file = join(out, fileNameOf(suite, setup, scale));
    mkdirSync(out, { recursive: true });
    writeFileSync(`${file}.json`, `${JSON.stringify(report)}\n`);
    writeFileSync(`${file}.svg`, drawChart(report));
  }
}

function compare(named, options) {
  const suites = named.length > 0 ? named : Object.keys(SUITES);
  const casesFor = (wanted) => suites.flatMap((suite) => options.over.flatMap((over) => casesOf(suite, over, wanted)));
  const unknown = options.cases?.find((item) => casesFor([item]).length === 0);
  if (unknown) throw new Error(`There is no case "${unknown}"; there are: ${[...new Set(casesFor())].join(', ')}.`);
  if (options.install) install();
  const setups = setupsFor(options);
  for (const suite of suites) compareSuite(suite, setups, options);
}

/** Gives a parser for an option's value. */
const checked = (parse, isValid, rule) => (text) => {
  if (!isValid(parse(text))) throw new InvalidArgumentError(rule);
  return parse(text);
};
const list = (text) => [...new Set(text.split(','))];
const transports = checked(
  list,
  (names) => names.every((name) => TRANSPORTS.includes(name)),
  `Choose from ${TRANSPORTS.join(', ')}.`,
);
const count = checked(Number, (value) => Number.isInteger(value) && value > 0, 'It must be 1 or more.');
const factor = checked(Number, (value) => value > 0 && value <= 1000, 'It must be above 0, and at most 1000.');

const program = new Command('npm run compare --')
  .description('Lists are separated by commas. Every combination runs in the same passes, against the same peers.')
  .addArgument(new Argument('[suites...]', 'what to compare; all unless given').choices(Object.keys(SUITES)))
  .option('--over <transports>', "the ranks' ways to each other", transports, TRANSPORTS)
  .option('--node <binaries>', 'the Nodes to run rankwire on', list, [process.execPath])
  .option('--libfabric <places>', 'for ofi: "system", or a folder that holds libfabric.so.1', list, ['system'])
  .option('--cases <names>', 'only these, or those that start so; "plain" is all but the variants', list)
  .option('--scale <factor>', 'multiplies the steps of every suite but warm', factor, 1)
  .option('--passes <count>', 'turns for each contender, of which the median counts', count, 5)
  .option('--out <folder>', 'where the JSON and the charts go (default: docs/charts, or nowhere with --cases)')
  .option('--install', 'first install Open MPI and MPICH from conda-forge, with micromamba')
  .action(compare);
program.parseAsync().catch((error) => program.error(error.message));
