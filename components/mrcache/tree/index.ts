import { param } from '../../../config';
import { defineComponent } from '../../../framework/contracts/define-component';
import { MAX_BYTES_PARAM } from '../base/limits';
import { TreeCache } from './tree-cache';

export const treeMrCache = defineComponent({
  framework: 'mrcache',
  name: 'tree',
  description: "An interval index with containment hits and upgrades of rights, after libfabric's and Open MPI's",
  priority: 30,
  params: {
    maxEntries: param.integer({
      default: 1024,
      min: 0,
      max: 'inf',
      level: 'tuner',
      help: 'The most registrations that one cache keeps. The entry that has been idle longest makes way for a new one.',
    }),
    maxBytes: MAX_BYTES_PARAM,
  },
  open: ({ params }) => ({ createCache: (registrar, options) => new TreeCache(registrar, options, params) }),
});
