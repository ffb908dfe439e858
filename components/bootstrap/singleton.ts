import { defineComponent } from '../../framework/contracts/define-component';
import { missingValue } from './fence';

export const singletonBootstrap = defineComponent({
  framework: 'bootstrap',
  name: 'singleton',
  description: 'A world of one, with no launcher',
  priority: 0,
  open() {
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
