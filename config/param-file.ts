import { closeSync, openSync, readSync } from 'node:fs';
import { parseConfFile } from './conf-file';
import { RankwireError } from './errors';
import type * as JsonFile from './json-file';
import { formatSize } from './quantities';
import type { Setting, Source } from './setting';

const MAX_FILE_BYTES = 1 << 20;

/** Never reads past the limit, since the size of a pipe or device says nothing. */
function readBounded(file: string): Buffer {
  const fd = openSync(file, 'r');
  try {
    const bytes = Buffer.allocUnsafe(MAX_FILE_BYTES + 1);
    for (let length = 0; length < bytes.length;) {
      const count = readSync(fd, bytes, length, bytes.length - length, null);
      if (count === 0) return bytes.subarray(0, length);
      length += count;
    }
    throw new Error(`it is larger than the limit of ${formatSize(MAX_FILE_BYTES)}`);
  } finally {
    closeSync(fd);
  }
}

/** UTF-16 shows by its mark or, without one, by the zero half of its first character. */
function decode(bytes: Buffer): string {
  const bigEndian = (bytes[0] === 0xfe && bytes[1] === 0xff) || bytes[0] === 0;
  const littleEndian = (bytes[0] === 0xff && bytes[1] === 0xfe) || bytes[1] === 0;
  if (!bigEndian && !littleEndian) return bytes.toString('utf8');
  const units = bytes.subarray(0, bytes.length & ~1);
  return (bigEndian ? units.swap16() : units).toString('utf16le');
}

/** Reads a parameter file of either form. */
export function readParamFile(file: string, source: Source): Setting[] {
  let text: string;
  try {
    text = decode(readBounded(file)).replace(/^\uFEFF/, '');
  } catch (cause) {
    const reason = (cause as Error).message;
    throw new RankwireError('INVALID_PARAM', `cannot read the parameter file ${file}: ${reason}`, { cause });
  }
  if (!/\.jsonc?$/i.test(file) && !text.trimStart().startsWith('{')) return parseConfFile(text, { source, file });
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- most programs never need the JSON parser
  const { parseJsonFile } = require('./json-file') as typeof JsonFile;
  return parseJsonFile(text, { source, file });
}
