import { reserveRank } from './claim';
import { reportEarlyFailure } from './pmi';

export { localBootstrap } from './local';
export { pmiBootstrap } from './pmi';
export { pmixBootstrap } from './pmix';
export { singletonBootstrap } from './singleton';

// Both must happen before the program runs, and do nothing unless a launcher started this process.
reserveRank();
reportEarlyFailure();
