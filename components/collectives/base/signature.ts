import { MAX_TAG } from '../../../framework/contracts/messaging';
import { RankwireError } from '../../../framework/errors';

/** FNV-1a over the parts' text, cut to the size of a tag. */
export function signatureOf(...parts: unknown[]): number {
  const text = parts.join('/');
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash & MAX_TAG;
}

/** What ranks get whose signatures or sizes differ. */
export function mismatch(otherRank: number, ownRank: number): RankwireError {
  return new RankwireError(
    'MISMATCH',
    `collectives: rank ${otherRank}'s call does not match rank ${ownRank}'s; every rank must make the same calls in ` +
      'the same order, with the same sizes, root, op, element type, and collectives components and parameters',
  );
}
