import { BOOTSTRAP_FRAMEWORK } from '../../../framework/contracts/bootstrap';
import type { ComponentContext } from '../../../framework/contracts/component';
import { defineComponent } from '../../../framework/contracts/define-component';
import { REGISTRY } from '../../../framework/registry/registry';
import { isDescendantOfRank, launcherSigns, whyRankIsTaken } from '../base/claim';
import { missingValue } from '../base/fence';

const IF_INTENDED = 'for a world of one, call init({ job: false }) or set bootstrap=singleton';

/** Whether being alone would surprise: a launcher is in sight, and nobody asked for this component. */
function isUnexpected({ resolve }: ComponentContext): boolean {
  const named = resolve(REGISTRY).catalogueOf(BOOTSTRAP_FRAMEWORK).named();
  return launcherSigns() !== '' && !named.some(({ name }) => name === 'singleton');
}

export const singletonBootstrap = defineComponent({
  framework: 'bootstrap',
  name: 'singleton',
  description: 'A world of one, with no launcher',
  priority: 0,
  query(context) {
    if (!isUnexpected(context) || whyRankIsTaken()) return { available: true };
    const reason =
      `a launcher started this process (${launcherSigns()}); it must offer PMIx or PMI-1 on a descriptor, ` +
      `as srun does with --mpi=pmix or --mpi=pmi2; ${IF_INTENDED}`;
    return { available: false, reason };
  },
  open(context) {
    if (isUnexpected(context) && !isDescendantOfRank()) {
      context.log.warn(`this runtime is not part of the job, since ${whyRankIsTaken()}; ${IF_INTENDED}`);
    }
    const values = new Map<string, string>();
    return {
      rank: 0,
      size: 1,
      singleHost: true,
      put: (key, value) => void values.set(key, value),
      fence() {},
      get(rank, key) {
        const value = values.get(key);
        if (value === undefined) throw missingValue('singleton', rank, key);
        return value;
      },
    };
  },
});
