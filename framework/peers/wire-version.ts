import { RankwireError } from '../errors';

/** Raised whenever peers of different releases could misread each other. */
export const WIRE_VERSION = 2;

export function checkWireVersion(theirs: number, label: string): void {
  if (theirs === WIRE_VERSION) return;
  throw new RankwireError(
    'REFUSED',
    `${label} speaks wire version ${theirs}, and this side version ${WIRE_VERSION}; use the same rankwire release on both`,
  );
}
