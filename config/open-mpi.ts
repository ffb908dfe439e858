import { describeOrigin, type Setting } from './setting';
import { suggest } from './suggest';

/** Open MPI's frameworks and projects that have no counterpart here. Each is also the start of its parameters' names. */
const OPEN_MPI_ONLY = new Set(
  [
    'pml mtl bml osc coll op topo io fs fbtl fcoll sharedfp hook part vprotocol spml scoll memheap sshmem',
    'allocator mpool shmem smsc patcher hwloc if oob plm ras rmaps routed odls iof ess errmgr pmix',
    'mca mpi ompi opal orte prte oshmem',
  ].flatMap((names) => names.split(' ')),
);

const MOST_NAMED = 10;

/** For a setting that nothing has declared. Guessing what was meant would mislead: `mtl` is one letter from `btl`. */
export function isOpenMpiOnly(name: string, declared: readonly string[]): boolean {
  const [prefix, ...rest] = name.toLowerCase().split('_');
  const isShared = prefix === 'btl' || prefix === 'rcache';
  return isShared ? rest.length > 0 && suggest(name, declared) === undefined : OPEN_MPI_ONLY.has(prefix);
}

export function describeOpenMpiOnly(settings: readonly Setting[]): string {
  const names = [...new Set(settings.map(({ name }) => name))];
  const listed = names.slice(0, MOST_NAMED).join(', ') + (names.length > MOST_NAMED ? ' and more' : '');
  const places = new Set(
    settings.slice(0, MOST_NAMED).map(({ origin }) => describeOrigin({ ...origin, line: undefined })),
  );
  return `these parameters of Open MPI do not apply to rankwire, and are ignored: ${listed} (from ${[...places].join(', ')})`;
}
