import { checkBoolean, checkOptions } from '../arguments';
import { BOOTSTRAP_FRAMEWORK, RANK_OWNER_VARIABLE, type BootstrapModule } from '../contracts/bootstrap';
import { FRAMEWORKS } from '../contracts/define-component';
import { TRACE } from '../contracts/trace';
import { MEMORY } from '../memory/memory';
import { joinJob } from '../peers/job';
import { TRANSPORTS } from '../peers/transports';
import { releaseFreePages } from '../platform/libc';
import { HANG_REPORT } from '../progress/hang-report';
import { PROGRESS } from '../progress/progress';
import { assemble, type AssemblyOptions, type BuiltIns } from '../registry/assemble';
import type { Opened, Registry } from '../registry/registry';
import { Runtime } from './runtime';
import { API_SERVICES } from './services';

export interface InitOptions extends AssemblyOptions {
  /** False opens a world of one, whatever launcher started this process. */
  readonly job?: boolean;
}

/** A world of one trades nothing with anybody. */
const ALONE: Opened<BootstrapModule> = {
  name: 'singleton',
  module: { rank: 0, size: 1, singleHost: true, put() {}, fence() {}, get: () => '' },
};

export async function startRuntime(builtIns: BuiltIns, options?: InitOptions): Promise<Runtime> {
  const { job = true, ...assembly } = checkOptions(options);
  checkBoolean('job', job);
  const registry = await assemble(builtIns, assembly);
  try {
    // These are made first so that they close last.
    registry.resolve(MEMORY);
    registry.resolve(PROGRESS);
    const { name, module: bootstrap } = job ? await registry.openBest(BOOTSTRAP_FRAMEWORK) : ALONE;
    openNamedComponents(registry);
    // Messaging has to be listening before the first peer can call.
    const services = registry.resolve(API_SERVICES);
    const report = registry.resolve(HANG_REPORT);
    const trace = registry.resolve(TRACE);
    trace.announce(bootstrap);
    const membership = await joinJob(registry, bootstrap);
    report.start(membership.group, bootstrap.launcher);
    const runtime = new Runtime(registry, services, membership, bootstrap);
    // A rank's children and later runtimes inherit its parameters, but must not write over the job's timeline.
    const isAside = name === 'singleton' && RANK_OWNER_VARIABLE in process.env;
    await trace.attach(runtime.world, bootstrap, isAside);
    // Parsing the library leaves 3 MB free in malloc's hands, on every rank of the host.
    if (bootstrap.size > 1) releaseFreePages();
    return runtime;
  } catch (error) {
    await registry.close();
    throw error;
  }
}

/** What the user asked for by name must work, so it opens now and not on first use. */
function openNamedComponents(registry: Registry): void {
  for (const framework of [FRAMEWORKS.collectives, FRAMEWORKS.mrcache, FRAMEWORKS.typerep, FRAMEWORKS.accelerator]) {
    for (const entry of registry.catalogueOf<object, void>(framework).named()) entry.openSync();
  }
  registry.resolve(TRANSPORTS).checkCacheChoices();
}
