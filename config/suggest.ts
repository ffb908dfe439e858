import { distance } from 'fastest-levenshtein';

/** The candidate that `word` is most likely a misspelling of, if any is close. */
export function suggest(word: string, candidates: Iterable<string>): string | undefined {
  const typed = word.slice(0, 200).toLowerCase();
  let best: string | undefined;
  let fewestEdits = Math.max(2, Math.floor(typed.length / 3)) + 1;
  for (const candidate of candidates) {
    const edits = distance(typed, candidate);
    if (edits < fewestEdits) [best, fewestEdits] = [candidate, edits];
  }
  return best;
}
