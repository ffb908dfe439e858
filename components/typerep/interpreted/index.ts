import { defineComponent } from '../../../framework/contracts/define-component';
import { Walker, WalkingKernel } from '../base/walker';

export const interpretedTyperep = defineComponent({
  framework: 'typerep',
  name: 'interpreted',
  description: 'Walks the description of a datatype; works where code generation is forbidden',
  priority: 10,
  open() {
    const packer = new Walker(true);
    const unpacker = new Walker(false);
    return { prepare: (shape, extent) => new WalkingKernel(shape, extent, packer, unpacker) };
  },
});
