import { defineFramework, type Module } from './component';

export const ACCELERATOR_FRAMEWORK = defineFramework<Module>({
  name: 'accelerator',
  description: 'Allocates, identifies and copies device memory',
});
