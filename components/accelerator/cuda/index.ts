import { param } from '../../../config';
import { defineComponent } from '../../../framework/contracts/define-component';
import { CudaModule } from './module';

export const cudaAccelerator = defineComponent({
  framework: 'accelerator',
  name: 'cuda',
  description: 'NVIDIA GPUs, through the CUDA driver API',
  priority: 50,
  params: {
    library: param.string({ default: 'libcuda.so.1', help: 'The name or path of the CUDA driver library.' }),
    device: param.integer({ default: 0, min: 0, help: 'The ordinal of the GPU that `allocDevice` allocates on.' }),
  },
  open: ({ params }) => new CudaModule(params.library, params.device),
});
