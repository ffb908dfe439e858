import { param } from '../../config';
import { defineComponent } from '../../framework/contracts/define-component';
import { MIN_FRAGMENT } from '../../framework/contracts/transport';
import { MEMORY } from '../../framework/memory/memory';
import { ShmModule } from './module';
import { MIN_DATA_BYTES, MIN_FRAGMENTS_PER_RING } from './ring';

const MIB = 2 ** 20;
const EAGER_LIMIT = 64 * 1024;
/** A receiver that is far behind then keeps only the offer of anything longer, and so has room for many more. */
const EAGER_LIMIT_UNDER_PRESSURE = 16 * 1024;
const RINGS_BUDGET = 8 * MIB;
const LARGEST_AUTOMATIC_RING = MIB / 2;

export const shmTransport = defineComponent({
  framework: 'transport',
  name: 'shm',
  aliases: ['sm', 'vader'],
  description: 'Shared memory between the processes of one host',
  priority: 80,
  params: {
    eagerLimit: param.size({
      default: EAGER_LIMIT,
      max: '64m',
      level: 'tuner',
      help: 'A message up to this size is sent without waiting for its receive. At the default, one over 16k does wait while its peer is far behind.',
    }),
    maxFragment: param.size({
      default: '16k',
      min: MIN_FRAGMENT,
      max: '64m',
      level: 'tuner',
      synonyms: ['btl_sm_max_send_size', 'btl_vader_max_send_size'],
      help: 'The pieces in which a long message passes through the ring. It is raised to the eager limit.',
    }),
    ringSize: param.size({
      default: null,
      max: '256m',
      level: 'tuner',
      help: 'The data area of each ring, rounded up to a power of two that holds four fragments. Unless given, it shrinks as the job grows.',
    }),
    rdmaMinimum: param.size({
      default: '64k',
      level: 'tuner',
      help: 'From this size on, a message in `runtime.alloc` memory is copied once, through a mapping.',
    }),
    crossMemoryMinimum: param.size({
      default: '64k',
      level: 'tuner',
      help: 'From this size on, a message in ordinary memory is copied once, by `process_vm_readv` and `process_vm_writev`, where the kernel allows them. `inf` never tries.',
    }),
  },
  open({ params: { eagerLimit, rdmaMinimum, crossMemoryMinimum, ringSize, ...params }, log, counters, resolve }, host) {
    const maxFragment = Math.max(params.maxFragment, eagerLimit);
    const wanted = ringSize ?? Math.min(RINGS_BUDGET / host.job.size, LARGEST_AUTOMATIC_RING);
    const dataBytes = 2 ** Math.ceil(Math.log2(Math.max(wanted, MIN_DATA_BYTES, MIN_FRAGMENTS_PER_RING * maxFragment)));
    const eagerLimitUnderPressure = eagerLimit === EAGER_LIMIT ? EAGER_LIMIT_UNDER_PRESSURE : eagerLimit;
    const settings = { eagerLimit, eagerLimitUnderPressure, maxFragment, rdmaMinimum, crossMemoryMinimum, dataBytes };
    return new ShmModule(settings, host, resolve(MEMORY).heap.fd, { log, counters });
  },
});
