import { RankwireError } from '../errors';

/** Raised whenever peers of different releases, or a launcher and its ranks, could misread each other. */
export const WIRE_VERSION = 2;

export class WrongWireVersion extends RankwireError {}

export function checkWireVersion(theirs: number, label: string): void {
  if (theirs === WIRE_VERSION) return;
  throw new WrongWireVersion(
    'REFUSED',
    `${label} speaks wire version ${theirs}, and this side version ${WIRE_VERSION}; use the same rankwire release on both`,
  );
}

/**
 * How `rankwire run` tells its ranks its version. A rank of version 1 knows no such variable, but wants a descriptor in
 * RANKWIRE_FD, and its error quotes whatever else it finds there.
 */
export const LAUNCHER_VERSION_VARIABLES = {
  RANKWIRE_WIRE_VERSION: String(WIRE_VERSION),
  RANKWIRE_FD: `none: the launcher speaks wire version ${WIRE_VERSION}, and this rank version 1; use the same rankwire release for both`,
};

export function checkLauncherVersion({ RANKWIRE_FD = '', RANKWIRE_WIRE_VERSION } = process.env): void {
  // A launcher of version 1 may have inherited the version of one around it, so its descriptor counts first.
  const version = /^\d+$/.test(RANKWIRE_FD) ? 1 : Number(RANKWIRE_WIRE_VERSION ?? WIRE_VERSION);
  checkWireVersion(version, 'the launcher');
}
