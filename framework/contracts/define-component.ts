import type { ParamTable } from '../../config';
import { ACCELERATOR_FRAMEWORK } from './accelerator';
import { COLLECTIVES_FRAMEWORK } from './algorithms';
import { BOOTSTRAP_FRAMEWORK } from './bootstrap';
import {
  CONTRACT_VERSION,
  type Component,
  type ComponentDefinition,
  type Framework,
  type Needs,
  type NoNeeds,
} from './component';
import { MRCACHE_FRAMEWORK } from './mrcache';
import { TRANSPORT_FRAMEWORK } from './transport';
import { TYPEREP_FRAMEWORK } from './typerep';

export const FRAMEWORKS = {
  bootstrap: BOOTSTRAP_FRAMEWORK,
  transport: TRANSPORT_FRAMEWORK,
  collectives: COLLECTIVES_FRAMEWORK,
  mrcache: MRCACHE_FRAMEWORK,
  typerep: TYPEREP_FRAMEWORK,
  accelerator: ACCELERATOR_FRAMEWORK,
};

type FrameworkOrName = keyof typeof FRAMEWORKS | Framework;
type TypesOf<F extends FrameworkOrName> = NonNullable<
  (F extends keyof typeof FRAMEWORKS ? (typeof FRAMEWORKS)[F] : Extract<F, Framework>)['types']
>;
type ModuleOf<F extends FrameworkOrName> = ReturnType<TypesOf<F>>;
type HostOf<F extends FrameworkOrName> = Parameters<TypesOf<F>>[0];

/** Infers a component's types, and stamps it with the contract version that it was built against. */
export function defineComponent<
  F extends FrameworkOrName,
  P extends ParamTable = Record<never, never>,
  N extends Needs = NoNeeds,
>(
  definition: { readonly framework: F; readonly contractVersion?: number } & ComponentDefinition<
    ModuleOf<F>,
    HostOf<F>,
    P,
    N
  >,
): Component<ModuleOf<F>, HostOf<F>> {
  const { framework, contractVersion = CONTRACT_VERSION } = definition;
  const name = typeof framework === 'object' ? framework?.name : framework;
  return { ...definition, framework: name, contractVersion } as Component<ModuleOf<F>, HostOf<F>>;
}
