import { param, type CommandLineParams, type ProgramParams } from '../../config';
import { apiService } from '../api/services';
import { checkOptions, invalidArgument } from '../arguments';
import type { Component, Framework, Service } from '../contracts/component';
import { FRAMEWORKS } from '../contracts/define-component';
import { printWarning } from '../logger';
import { memoryService } from '../memory/memory';
import { peersService } from '../peers/peer-table';
import { transportsService } from '../peers/transports';
import { checkPlatform } from '../platform/koffi';
import { hangReportService } from '../progress/hang-report';
import { progressService } from '../progress/progress';
import { socketsService } from '../sockets/service';
import { loadComponentPackages } from './packages';
import { Registry } from './registry';

export interface BuiltIns {
  readonly components: readonly Component[];
  readonly services: readonly Service[];
}

export interface AssemblyOptions {
  /** Defaults for this program. The environment and `--mca` outrank them. */
  readonly params?: ProgramParams;
  readonly components?: readonly Component[];
  /** Frameworks of the program's own, for its `components`. */
  readonly frameworks?: readonly Framework[];
  /** @internal */
  readonly commandLine?: CommandLineParams;
}

const BASE_SERVICES = [
  memoryService,
  progressService,
  peersService,
  transportsService,
  socketsService,
  hangReportService,
  apiService,
];

/** Built-ins that the first release lacked. Packages were free to take their names, and those packages keep them. */
const REPLACEABLE = ['transport tcp', 'bootstrap tcp'];
/** Likewise for a framework, which then goes by Open MPI's name for it. */
const OTHER_NAMES: Partial<Record<string, string>> = { collectives: 'coll' };

const COMPONENT_PARAMS = {
  packages: param.list({
    default: [],
    help: 'Third-party component packages to load: package names or paths, CommonJS or ES modules.',
  }),
};

/** A registry with every framework, service and component registered, and none opened. */
export async function assemble(builtIns: BuiltIns, options?: AssemblyOptions): Promise<Registry> {
  checkPlatform();
  const { params, components = [], frameworks = [], commandLine, ...others } = checkOptions(options);
  for (const name of Object.keys(others))
    printWarning(`the option \`${name}\` is unknown; parameters go in \`params\``);
  if (!Array.isArray(components)) throw invalidArgument('components', 'an array', components);
  if (!Array.isArray(frameworks)) throw invalidArgument('frameworks', 'an array', frameworks);
  const registry = new Registry({ params, commandLine });
  const { configuration } = registry;
  const { packages } = configuration.declare('component', COMPONENT_PARAMS);
  const own = [
    ...components.map((component) => ({ component, source: 'init({ components })' })),
    ...(await loadComponentPackages(packages, configuration.originOf('component_packages'))),
  ];
  const ownTitles = own.map(({ component }) => titleOf(component));
  const isReplaced = (title: string) => REPLACEABLE.includes(title) && ownTitles.includes(title);
  const nameFor = (builtIn: string) =>
    (frameworks.some((framework: Framework) => framework?.name === builtIn) && OTHER_NAMES[builtIn]) || builtIn;

  configuration.together(() => {
    for (const framework of Object.values(FRAMEWORKS)) registry.addFrameworkAs(nameFor(framework.name), framework);
    for (const framework of frameworks) registry.addFramework(framework);
    for (const service of [...BASE_SERVICES, ...builtIns.services]) registry.addService(service);
    for (const builtIn of builtIns.components.filter((component) => !isReplaced(titleOf(component)))) {
      const framework = nameFor(builtIn.framework);
      registry.register(framework === builtIn.framework ? builtIn : { ...builtIn, framework }, 'rankwire');
    }
    for (const { component, source } of own) registry.register(component, source);
  });
  registry.checkConfiguration();
  return registry;
}

/** It may be anything, since it has not been checked yet. */
function titleOf(component: unknown): string {
  const { framework, name } = Object(component);
  return typeof framework === 'string' && typeof name === 'string' ? `${framework} ${name}` : '';
}
