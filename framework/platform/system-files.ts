import { readFileSync } from 'node:fs';

/** For files of /proc and /sys, which a container may hide, and which go with their process. */
export function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, 'latin1');
  } catch {
    return '';
  }
}
