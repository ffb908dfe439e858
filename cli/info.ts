import {
  describeOrigin,
  formatValue,
  infinityAsText,
  PARAM_LEVELS,
  RankwireError,
  suggest,
  type ParamLevel,
  type ParamReport,
} from '../config';
import { inspect, type ComponentReport, type Report } from '../index';
import type { McaOptions } from './command';

interface InfoOptions extends McaOptions {
  readonly level?: ParamLevel | 'all';
  readonly changed?: boolean;
  readonly json?: boolean;
}

const WIDTH = 100;

export async function info(
  framework: string | undefined,
  component: string | undefined,
  options: InfoOptions,
): Promise<void> {
  const prefix = [framework, component].filter(Boolean).join('_').toLowerCase();
  const { components, params } = narrow(await inspect({ commandLine: options.mca }), prefix);
  const { level = prefix || options.json ? 'all' : 'user', changed } = options;
  const withinLevel = (param: ParamReport) =>
    level === 'all' || PARAM_LEVELS.indexOf(param.level) <= PARAM_LEVELS.indexOf(level);
  const shown = params.filter((param) => param.source !== 'default' || (!changed && withinLevel(param)));

  if (options.json) {
    console.log(JSON.stringify({ components, params: shown }, infinityAsText, 2));
    return;
  }
  const hidden = changed ? 0 : params.length - shown.length;
  const sections = [
    components.length > 0 && ['Components', ...components.flatMap(describeComponent)],
    describeFallback(components),
    shown.length > 0 && ['Parameters', ...shown.flatMap(describeParam)],
    hidden > 0 && [`${hidden} more parameters are shown by --level all.`],
  ];
  console.log(sections.flatMap((lines) => (lines ? lines.join('\n') : [])).join('\n\n'));
}

function narrow(report: Report, prefix: string): Report {
  if (prefix === '') return report;
  const matches = (name: string) => `${name}_`.startsWith(`${prefix}_`);
  const params = report.params.filter(({ name, synonyms }) => [name, ...synonyms].some(matches));
  if (params.length === 0) {
    const guess = suggest(
      prefix,
      report.params.flatMap((param) => [param.prefix, param.name]),
    );
    const advice = guess ? `; did you mean ${guess}?` : '';
    throw new RankwireError(
      'INVALID_ARGUMENT',
      `info: no framework, component or parameter is called ${prefix}${advice}`,
    );
  }
  // Every component has a priority, and going by that finds it under its aliases too.
  const names = new Set(params.map(({ name }) => name));
  return {
    components: report.components.filter(({ framework, name }) => names.has(`${framework}_${name}_priority`)),
    params,
  };
}

function describeComponent(component: ComponentReport): string[] {
  const { framework, name, status, selected, priority, source, description, reason, attributes = {} } = component;
  const facts = [status, `priority ${priority}`, selected || 'not selected', source === 'rankwire' || `from ${source}`];
  const settings = Object.entries(attributes).map(([key, value]) => `${key}=${flatten(value)}`);
  return [
    `  ${framework} ${name}: ${facts.filter((fact) => fact !== true).join(', ')}`,
    ...[description, reason ? `Why: ${reason}` : '', settings.join(' ')].flatMap(wrap),
  ];
}

/** Says so if hosts are joined by a slower transport than they could be. */
function describeFallback(components: readonly ComponentReport[]): string[] | false {
  const betweenHosts = components
    .filter(({ framework, name, selected }) => framework === 'transport' && selected && !['self', 'shm'].includes(name))
    .sort((a, b) => b.priority - a.priority);
  const used = betweenHosts.find(({ available }) => available);
  const lacking = betweenHosts.filter(
    ({ missingLibrary, priority }) => missingLibrary && used && priority > used.priority,
  );
  const lines = lacking.map(
    ({ name, missingLibrary }) => `  ${name} would be chosen, but ${missingLibrary} is missing.`,
  );
  return lines.length > 0 && [`Between hosts, messages go by ${used!.name}.`, ...lines];
}

function flatten(value: unknown): string {
  return typeof value === 'object' ? JSON.stringify(value, infinityAsText) : String(infinityAsText('', value));
}

function describeParam(param: ParamReport): string[] {
  const { name, kind, value, source, help, allowed, deprecated } = param;
  const show = (shown: unknown) => formatValue(kind, shown) || '""';
  const origin = source === 'default' ? 'default' : `from ${describeOrigin(param)}; default ${show(param.default)}`;
  const notes = [help, kind === 'enum' ? `It is ${allowed}.` : '', deprecated ? 'Deprecated.' : ''];
  return [`  ${name} = ${show(value)} (${origin})`, ...wrap(notes.join(' '))];
}

function wrap(text: string): string[] {
  const lines = text.match(new RegExp(`\\S.{0,${WIDTH - 7}}(?=\\s|$)|\\S+`, 'g')) ?? [];
  return lines.map((line) => `      ${line.trimEnd()}`);
}
