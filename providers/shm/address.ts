import { dictionaryOf, integerIn, isFiniteNumber, isString, recordOf } from '../../framework/peers/guards';
import type { Realm } from '../../framework/platform/realm';
import type { FileLocation } from '../../framework/platform/memory-file';

export interface ShmAddress {
  /** Equal for two processes exactly if they can reach each other. */
  readonly realm: Realm;
  readonly socket: string;
  readonly heap: FileLocation;
}

const isAddress = recordOf<ShmAddress>({
  realm: dictionaryOf(isString),
  socket: (value): value is string => isString(value) && /^rankwire-[0-9a-f]{32}$/.test(value),
  heap: recordOf<FileLocation>({ pid: integerIn(1), fd: integerIn(0), inode: isFiniteNumber }),
});

/** `theirs` is as the peer sent it. Null if it is whole, and within reach. */
export function whyUnreachable({ realm }: ShmAddress, theirs: unknown): string | null {
  if (!isAddress(theirs)) return 'its address is malformed';
  const difference = Object.keys(realm).find((key) => theirs.realm[key] !== realm[key]);
  return difference ? `its ${difference} is another` : null;
}
