import { join } from 'node:path';

// The repository's own build compiles the examples too, and there `rankwire` resolves to the repository itself.
const built = (example: string) => join(__dirname, '../../dist/examples', example, 'src/index.js');

/** Paths for `component_packages`. */
export const TCP_TRANSPORT = built('tcp-transport');
export const SLRU_MRCACHE = built('slru-mrcache');
export const RING_ALLREDUCE = built('ring-allreduce');
