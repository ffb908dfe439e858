import { MAX_TAG } from '../../../framework/contracts/messaging';
import { RankwireError } from '../../../framework/errors';

const mix = (hash: number, word: number): number => {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
};

/** `part` is a whole number, a list of parts, or anything that has a text. */
function mixIn(hash: number, part: unknown): number {
  'no inline';
  if (typeof part === 'number') return mix(mix(hash, part), part === Infinity ? -1 : part / 2 ** 32);
  if (Array.isArray(part)) {
    for (let index = 0; index < part.length; index++) hash = mixIn(hash, part[index]);
    return mix(hash, part.length);
  }
  const text = String(part);
  for (let index = 0; index < text.length; index++) hash = mix(hash, text.charCodeAt(index));
  return mix(hash, text.length);
}

/** A hash of the parts, cut to the size of a tag. */
export function signatureOf(...parts: unknown[]): number {
  return mixIn(0x811c9dc5 | 0, parts) & MAX_TAG;
}

/** What ranks get whose signatures or sizes differ. */
export function mismatch(otherRank: number, ownRank: number): RankwireError {
  return new RankwireError(
    'MISMATCH',
    `collectives: rank ${otherRank}'s call does not match rank ${ownRank}'s; every rank must make the same calls in ` +
      'the same order, with the same sizes, root, op, element type, and collectives components and parameters',
  );
}
