import { param } from '../../../config';
import { defineComponent } from '../../../framework/contracts/define-component';
import type * as Cuda from './module';

export const cudaAccelerator = defineComponent({
  framework: 'accelerator',
  name: 'cuda',
  description: 'NVIDIA GPUs, through the CUDA driver API',
  priority: 50,
  params: {
    library: param.string({ default: 'libcuda.so.1', help: 'The name or path of the CUDA driver library.' }),
    device: param.integer({ default: 0, min: 0, help: 'The ordinal of the GPU that `allocDevice` allocates on.' }),
  },
  open({ params }) {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- a program with no device should not pay to load it
    const { CudaModule } = require('./module') as typeof Cuda;
    return new CudaModule(params.library, params.device);
  },
});
