import type { Scenario } from '../scenario';
import { Workload } from '../workload';

export const RANDOM: Scenario[] = [
  {
    name: 'random: sizes, tags, wildcards, cancellations, datatypes, puts and pauses agree with a model',
    needs: { ranks: 3 },
    async run({ runtime, quick }) {
      const workload = new Workload(runtime, 1);
      await workload.run(() => workload.totals.rounds < (quick ? 2 : 20));
    },
  },
];
