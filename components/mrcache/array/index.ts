import { param } from '../../../config';
import { defineComponent } from '../../../framework/contracts/define-component';
import { MAX_BYTES_PARAM } from '../base/limits';
import { ArrayCache } from './array-cache';

export const arrayMrCache = defineComponent({
  framework: 'mrcache',
  name: 'array',
  description: "A few registrations in an array that is searched in order, after MPICH's cache",
  priority: 20,
  params: {
    maxEntries: param.integer({
      default: 16,
      min: 0,
      max: 1024,
      level: 'tuner',
      synonyms: ['mrcache_array_size'],
      help: 'The size of the array. The entry that has been idle longest makes way for a new one.',
    }),
    maxBytes: MAX_BYTES_PARAM,
    checkStale: param.boolean({
      default: true,
      level: 'tuner',
      help: "On a miss, purge the entries of dead buffers that lay at the new buffer's address. Without it they stay pinned longer, but never hit.",
    }),
  },
  open: ({ params }) => ({ createCache: (registrar, options) => new ArrayCache(registrar, options, params) }),
});
