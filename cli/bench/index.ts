import { join } from 'node:path';
import { formatSize } from '../../config';
import { launch, RankwireError, type TransportReport } from '../../index';
import type { McaOptions } from '../command';
import { CASES } from './cases';
import type { BenchEvent, CaseResult } from './rank';

interface BenchOptions extends McaOptions {
  readonly json?: boolean;
  readonly cases?: string;
}

export async function bench({ mca, json, cases }: BenchOptions): Promise<void> {
  const print = (text: string) => json || console.log(text);
  const results: CaseResult[] = [];
  let transport: TransportReport | undefined;
  let fresh: CaseResult | undefined;
  let stats: Record<string, number> = {};
  const handleLine = (line: string) => {
    if (!line.startsWith('{"')) return console.error(line);
    const event: BenchEvent = JSON.parse(line);
    if ('transport' in event) print(describeTransport((transport = event.transport)));
    else if ('stats' in event) stats = event.stats;
    else if ('fresh' in event) {
      fresh = event.fresh;
      print(`${row('first 20,000 messages', 'time', '')}\n${describeResult(fresh)}\n`);
    } else {
      if (results.length === 0) print(row('warmed up', 'time', 'bandwidth'));
      results.push(event.result);
      print(describeResult(event.result));
    }
  };
  const { status } = await launch({
    size: 2,
    args: [join(__dirname, 'rank.js'), ...chooseCases(cases)],
    params: mca,
    foreground: true,
    onOutput(_rank, stream, lines) {
      if (stream === 'stderr') process.stderr.write(lines);
      else lines.trimEnd().split('\n').forEach(handleLine);
    },
  });
  process.exitCode = status;
  if (status !== 0 || !transport) return;
  const count = (name: string) => stats[`transport_${transport!.name}_mrcache_${name}`] ?? 0;
  const mrcache = { name: transport.mrcache, hits: count('hits'), misses: count('misses') };
  print(`\nAll payloads verified. MR cache ${mrcache.name}: ${mrcache.hits} hits, ${mrcache.misses} misses.`);
  if (json) console.log(JSON.stringify({ transport, mrcache, fresh, cases: results, stats }, null, 2));
}

/** Each item of the list is a case's name, or the start of several. */
function chooseCases(list = ''): string[] {
  const names = CASES.map(({ name }) => name);
  return list.split(',').flatMap((item) => {
    const wanted = item.trim();
    const chosen = names.includes(wanted) ? [wanted] : names.filter((name) => name.startsWith(wanted));
    if (chosen.length > 0) return chosen;
    throw new RankwireError('INVALID_ARGUMENT', `bench: there is no case "${wanted}"; there are: ${names.join(', ')}`);
  });
}

const row = (name: string, time: string, bandwidth: string) =>
  `${name.padEnd(22)}${time.padStart(12)}${bandwidth.padStart(14)}`.trimEnd();

function describeTransport({ name, mrcache, attributes }: TransportReport): string {
  // Infinity has come through JSON as text.
  const size = (bytes: number) => (typeof bytes === 'string' ? 'inf (never registers)' : formatSize(bytes));
  return [
    `Two ranks over transport ${name}, with MR cache ${mrcache}`,
    `  eager limit                ${formatSize(attributes.eagerLimit)}`,
    `  put registration threshold ${size(attributes.putLocalRegistrationThreshold)}`,
    `  get registration threshold ${size(attributes.getLocalRegistrationThreshold)}`,
    '',
  ].join('\n');
}

function describeResult({ name, ns, bytes }: CaseResult): string {
  const time = ns < 1e4 ? `${ns.toFixed(0)} ns` : `${(ns / 1e3).toFixed(1)} us`;
  return row(name, time, bytes ? `${((bytes / ns) * 1e3).toFixed(bytes / ns < 0.01 ? 1 : 0)} MB/s` : '');
}
