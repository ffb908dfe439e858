import { param } from '../../../config';
import { defineComponent } from '../../../framework/contracts/define-component';
import type * as OpenCl from './module';

export const openClAccelerator = defineComponent({
  framework: 'accelerator',
  name: 'opencl',
  description: 'OpenCL devices with shared virtual memory',
  priority: 20,
  params: {
    library: param.string({ default: 'libOpenCL.so.1', help: 'The name or path of the OpenCL loader.' }),
    device: param.integer({
      default: 0,
      min: 0,
      help: 'Which device `allocDevice` allocates on, counting those with shared virtual memory across all platforms.',
    }),
  },
  open({ params }) {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- a program with no device should not pay to load it
    const { OpenClModule } = require('./module') as typeof OpenCl;
    return new OpenClModule(params.library, params.device);
  },
});
