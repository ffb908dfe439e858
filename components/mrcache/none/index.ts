import { defineComponent } from '../../../framework/contracts/define-component';
import { BoundedMrCache } from '../base/bounded-cache';

class NoCache<R> extends BoundedMrCache<R> {
  protected find(): null {
    return null;
  }

  protected add(): void {}

  protected remove(): void {}

  protected entriesOf(): never[] {
    return [];
  }
}

export const noMrCache = defineComponent({
  framework: 'mrcache',
  name: 'none',
  description: 'Registers for each transfer, and deregisters after it',
  priority: 0,
  open: () => ({
    createCache: (registrar, options) => new NoCache(registrar, options, { maxEntries: 0, maxBytes: 0 }),
  }),
});
