#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Option } from 'commander';
import { RankwireError } from '../config/errors';
import { PARAM_LEVELS } from '../config/param';
import { duration, positiveInteger, RankwireCommand, regularExpression, wholeNumber } from './command';

const { version, description } = JSON.parse(readFileSync(join(__dirname, '../../package.json'), 'utf8'));

const program = new RankwireCommand('rankwire')
  .description(description)
  .version(version)
  .enablePositionalOptions()
  .showHelpAfterError('(add --help for usage)');

// Each subcommand's code is loaded only when it runs.
const subcommand = (name: string) => program.command(name) as RankwireCommand;

subcommand('run')
  .description('run a program as a job of several ranks on this host')
  .argument('<program>', 'a JavaScript file, or any command')
  .argument('[args...]', "the program's arguments")
  .requiredOption('-n, --np <ranks>', 'how many ranks to start', positiveInteger)
  .mcaOption()
  .option('--label', 'start each line of output with its rank')
  .option('--keep-going', 'let the other ranks go on when one fails')
  .option('--kill-timeout <duration>', 'time between asking ranks to end and killing them (default: 2s)', duration)
  .option('--timeout <duration>', 'end the job after this long, and show what its ranks were waiting for', duration)
  .option('--mpmd', 'run several programs, separated by colons: -n 1 server.js : -n 3 worker.js')
  .addOption(new Option('--bind-to <unit>', 'confine each rank to a core (default: none)').choices(['none', 'core']))
  .option('--inspect', "open Node's debugger in each rank, on port 9229 plus the rank")
  .option('--inspect-brk', 'the same, and stop before the first line')
  .option('--inspect-rank <rank>', 'open the debugger in this rank only', wholeNumber)
  .passThroughOptions()
  .action(async (file, args, options) => (await import('./run.js')).run(file, args, options));

subcommand('trace')
  .description("join the ranks' parts of a timeline, where the job could not")
  .argument('<folder>', 'the folder that was left beside trace_file')
  .action(async (folder) => console.log((await import('../components/trace/index.js')).joinTimeline(folder)));

subcommand('bench')
  .description('time messages, collectives, windows and datatypes between two ranks on this host')
  .option('--cases <list>', 'only these cases, each a name or its start: latency,put-8B')
  .option('--json', 'print JSON')
  .mcaOption()
  .action(async (options) => (await import('./bench/index.js')).bench(options));

subcommand('gpu-check')
  .description('check and time the CUDA paths on a GPU')
  .option('--mib <size>', 'how many MiB each timed copy moves', positiveInteger, 64)
  .option('--json', 'print the results as JSON')
  .mcaOption()
  .action(async (options) => (await import('./gpu-check/index.js')).gpuCheck(options));

subcommand('info')
  .description('show the components, why each can or cannot run here, and the parameters')
  .argument('[framework]', 'only this framework, or only parameters that start with this')
  .argument('[component]', 'only this component')
  .mcaOption()
  .addOption(
    new Option(
      '--level <level>',
      'the most detailed parameters to show (default: user; all with a filter or --json)',
    ).choices([...PARAM_LEVELS, 'all']),
  )
  .option('--changed', 'only parameters that have been set')
  .option('--json', 'print JSON')
  .action(async (framework, component, options) => (await import('./info.js')).info(framework, component, options));

subcommand('conform')
  .description('run the conformance suite on a component, or on every component of a package')
  .argument('<package-or-component>', "a component's name, or framework:name, or a package's name or path")
  .mcaOption()
  .option('--over <transport>', 'the transport that carries the tests of other kinds of component', 'shm')
  .option('--filter <pattern>', 'only the scenarios whose names match this regular expression', regularExpression)
  .option('--quick', 'fewer rounds and smaller sizes, for emulators')
  .option('--time-scale <factor>', 'multiply every wait and time limit, for slow machines', positiveInteger)
  .option('--timeout <duration>', 'how long until a scenario counts as hung (default: 30s)', duration)
  .option('--bail', 'stop at the first failure')
  .option('--json', 'print JSON')
  .action(async (target, options) => (await import('./conform.js')).conform(target, options));

program.parseAsync().catch((error: unknown) => {
  console.error(error instanceof RankwireError ? `rankwire: ${error.message}` : error);
  process.exitCode = 1;
});
