import { reserveRank } from './claim';

export { localBootstrap } from './local';
export { pmiBootstrap } from './pmi';
export { pmixBootstrap } from './pmix';
export { singletonBootstrap } from './singleton';

reserveRank();
