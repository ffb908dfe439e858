import { MAX_TAG } from '../../framework/contracts/messaging';

/** FNV-1a over the parts' text, cut to the size of a tag. */
export function signatureOf(...parts: unknown[]): number {
  const text = parts.join('/');
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash & MAX_TAG;
}
