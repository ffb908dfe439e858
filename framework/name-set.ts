const BITS_PER_WORD = 30;

/**
 * A set of group names that takes a few bits for each. A loop makes names that differ in one counter, such as
 * `/dup17/sub0` and `/dup18/sub0`, so a name's largest number picks a bit, and the rest of the name picks its word.
 */
export class NameSet {
  private readonly words = new Map<string, number>();

  add(name: string): void {
    const { key, bit } = locate(name);
    this.words.set(key, (this.words.get(key) ?? 0) | bit);
  }

  has(name: string): boolean {
    if (this.words.size === 0) return false;
    const { key, bit } = locate(name);
    return ((this.words.get(key) ?? 0) & bit) !== 0;
  }
}

function locate(name: string): { key: string; bit: number } {
  let [largest, start, end] = [0, 0, 0];
  for (const { 0: digits, index } of name.matchAll(/[1-9]\d{0,8}/g)) {
    if (Number(digits) > largest) [largest, start, end] = [Number(digits), index, index + digits.length];
  }
  const key = [name.slice(0, start), Math.floor(largest / BITS_PER_WORD), name.slice(end)].join('\n');
  return { key, bit: 1 << (largest % BITS_PER_WORD) };
}
