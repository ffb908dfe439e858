import type { ProgramParams } from '../../config';
import { checkOptions, invalidArgument } from '../arguments';
import { assemble, type AssemblyOptions, type BuiltIns } from '../assemble';
import { BOOTSTRAP_FRAMEWORK } from '../contracts/bootstrap';
import { FRAMEWORKS } from '../contracts/define-component';
import { MEMORY } from '../memory/memory';
import { joinJob } from '../peers/job';
import { TRANSPORTS } from '../peers/transports';
import { HANG_REPORT } from '../progress/hang-report';
import { PROGRESS } from '../progress/progress';
import type { Registry } from '../registry/registry';
import { Runtime } from './runtime';
import { Services } from './services';

export interface InitOptions extends Pick<AssemblyOptions, 'components' | 'frameworks'> {
  /** Defaults for this program. The environment and `--mca` outrank them. */
  readonly params?: ProgramParams;
  /** False opens a world of one, whatever launcher started this process. */
  readonly job?: boolean;
}

export async function startRuntime(builtIns: BuiltIns, options?: InitOptions): Promise<Runtime> {
  const { job = true, params, components, frameworks } = checkOptions(options);
  if (typeof job !== 'boolean') throw invalidArgument('job', 'true or false', job);
  const registry = await assemble(builtIns, { params, components, frameworks });
  try {
    // These are made first so that they close last.
    registry.resolve(MEMORY);
    registry.resolve(PROGRESS);
    const bootstrap = job ? (await registry.openBest(BOOTSTRAP_FRAMEWORK)).module : ALONE;
    if (bootstrap.singleHost) registry.resolve(PROGRESS).patience.shareHostWith(bootstrap.size);
    openNamedComponents(registry);
    registry.resolve(HANG_REPORT).rank = bootstrap.rank;
    // Messaging has to be listening before the first peer can call.
    const services = new Services(registry);
    return new Runtime(registry, services, await joinJob(registry, bootstrap));
  } catch (error) {
    await registry.close();
    throw error;
  }
}

const ALONE = { rank: 0, size: 1, singleHost: true, put() {}, fence() {}, get: () => '' };

/** What the user asked for by name must work, so it opens now and not on first use. */
function openNamedComponents(registry: Registry): void {
  for (const framework of [FRAMEWORKS.mrcache, FRAMEWORKS.typerep, FRAMEWORKS.accelerator]) {
    for (const entry of registry.catalogueOf<object, void>(framework).named()) entry.openSync();
  }
  registry.resolve(TRANSPORTS).checkCacheChoices();
}
