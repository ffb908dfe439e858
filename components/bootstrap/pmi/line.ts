/** One request or reply of the PMI-1 wire protocol: `cmd=put kvsname=job key=k value=v`. */
export type PmiFields = Readonly<Record<string, string | number>>;

export function formatPmiLine(fields: PmiFields): string {
  const pairs = Object.entries(fields).map(([name, value]) => `${name}=${value}`);
  return `${pairs.join(' ')}\n`;
}

/** Servers differ in which fields they send and in what order. A value may hold `=`; stray words are skipped. */
export function parsePmiLine(line: string): ReadonlyMap<string, string> {
  const fields = new Map<string, string>();
  for (const word of line.split(/\s+/)) {
    const equals = word.indexOf('=');
    if (equals > 0) fields.set(word.slice(0, equals), word.slice(equals + 1));
  }
  return fields;
}
