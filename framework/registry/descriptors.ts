import { closeSync, openSync } from 'node:fs';
import { devNull } from 'node:os';
import { asRankwireError, isShortage } from '../errors';

/** More than any component opens at once. */
const AMPLE = 32;

/** Libraries that run out of descriptors report all manner of errors, such as that there is no device. */
export function areDescriptorsScarce(): boolean {
  const opened: number[] = [];
  try {
    while (opened.length < AMPLE) opened.push(openSync(devNull, 'r'));
    return false;
  } catch (thrown) {
    return isShortage(asRankwireError(thrown, 'UNAVAILABLE', devNull));
  } finally {
    for (const fd of opened) closeSync(fd);
  }
}
