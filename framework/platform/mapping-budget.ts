import { readFileSync } from 'node:fs';
import { RankwireError } from '../errors';

/** The share of vm.max_map_count that is left to the rest of the process: V8 aborts when it is refused a mapping. */
const HEADROOM = 1 / 8;
/** One mapping, and the unused end of its address range. */
const AREAS_PER_MAPPING = 2;
/** Counting takes milliseconds, and other threads map too, so it is done after this many at most. */
const MOST_UNCOUNTED = 2048;

let uncounted = MOST_UNCOUNTED;

/** Call it before a mapping of which a program can cause any number. Throws if the process is near its limit. */
export function claimMapping(): void {
  if (uncounted <= 0) uncounted = Math.min(MOST_UNCOUNTED, countAffordable());
  uncounted--;
}

function countAffordable(): number {
  let limit: number;
  let used = 0;
  try {
    limit = Number(readFileSync('/proc/sys/vm/max_map_count', 'latin1'));
    const maps = readFileSync('/proc/self/maps');
    for (let at = maps.indexOf(0x0a); at >= 0; at = maps.indexOf(0x0a, at + 1)) used++;
  } catch {
    // Without /proc, or a descriptor to read it by, the kernel's own refusal has to do.
    return MOST_UNCOUNTED;
  }
  const affordable = Math.floor((limit * (1 - HEADROOM) - used) / AREAS_PER_MAPPING);
  if (affordable > 0) return affordable;
  throw new RankwireError(
    'RESOURCE_EXHAUSTED',
    `this process has ${used} of the ${limit} memory mappings that it may; free shared buffers, or raise vm.max_map_count`,
  );
}
