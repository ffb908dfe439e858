import type { Component } from '../component';
import { RankwireError, suggest } from '../config';
import { loadComponentPackages } from '../framework/registry/packages';
import { inspect, type ComponentReport } from '../index';
import { runConformance, type ScenarioResult } from '../test/conformance';
import type { McaOptions } from './command';

interface ConformOptions extends McaOptions {
  readonly over: string;
  readonly filter?: RegExp;
  readonly quick?: boolean;
  readonly timeScale?: number;
  readonly timeout?: number;
  readonly bail?: boolean;
  readonly json?: boolean;
}

const MARKS = { passed: 'ok  ', failed: 'FAIL', skipped: 'skip' };

export async function conform(target: string, { mca = [], over, json, ...options }: ConformOptions): Promise<void> {
  const { components, packages } = await findComponents(target, mca);
  const reports = [];
  for (const { framework, name } of components) {
    const transport = framework === 'transport' ? name : over;
    const params = { ...Object.fromEntries(mca), ...(framework !== 'transport' && { [framework]: name }) };
    if (!json) console.log(`${framework} ${name}${framework === 'transport' ? '' : `, over transport ${over}`}`);
    const report = await runConformance({
      ...options,
      transport,
      collectives: framework === 'collectives' ? name : undefined,
      packages,
      params,
      onResult: json ? undefined : print,
    });
    const { passed, failed, skipped, ok } = report;
    if (!json) console.log(`${passed.length} passed, ${failed.length} failed, ${skipped.length} skipped\n`);
    if (!ok) process.exitCode = 1;
    if (!ok && failed.length === 0) console.error('rankwire: conform: no scenario ran; try another --filter');
    reports.push({ framework, name, ...report });
  }
  if (json) console.log(JSON.stringify(reports, null, 2));
}

function print({ name, status, reason = '' }: ScenarioResult): void {
  const detail = status === 'failed' ? `\n${reason.trimEnd().replace(/^/gm, '       ')}` : reason && ` (${reason})`;
  console.log(`  ${MARKS[status]} ${name}${detail}`);
}

/** The component called `target` or, if there is none, all those of the package `target`. */
async function findComponents(target: string, commandLine: NonNullable<McaOptions['mca']>) {
  const known = await inspect({ commandLine });
  const named = known.components.filter(({ framework, name }) => [name, `${framework}:${name}`].includes(target));
  // A bare "shm" or "tcp" means the transport.
  const isNamesake = ({ framework, source }: ComponentReport) => source === 'rankwire' && framework !== 'transport';
  const meant = named.length > 1 ? named.filter((component) => !isNamesake(component)) : named;
  if (meant.length > 0) return { components: meant.map(checkAvailable), packages: [] };

  const loaded = await loadComponentPackages([target], { source: 'command-line' }).catch((error: RankwireError) => {
    if (error.code !== 'INVALID_PARAM') throw error;
    const guess = suggest(
      target,
      known.components.map(({ name }) => name),
    );
    const advice = guess
      ? `did you mean ${guess}?`
      : 'install the package here, or give its path, starting with ./ or /';
    throw new RankwireError('INVALID_ARGUMENT', `conform: "${target}" is neither a component nor a package; ${advice}`);
  });
  const configured = known.params.find(({ name }) => name === 'component_packages')!.value as string[];
  const packages = [...configured, target];
  const { components } = await inspect({ commandLine: [...commandLine, ['component_packages', packages.join()]] });
  const isLoaded = ({ framework, name }: ComponentReport) =>
    loaded.some(
      ({ component }) => (component as Component).framework === framework && (component as Component).name === name,
    );
  return { components: components.filter(isLoaded).map(checkAvailable), packages };
}

function checkAvailable(component: ComponentReport): ComponentReport {
  const { framework, name, available, reason } = component;
  // A bootstrap can tell whether it is usable only within a job.
  if (available || framework === 'bootstrap') return component;
  throw new RankwireError('UNAVAILABLE', `conform: ${framework} ${name} cannot run here: ${reason}`);
}
