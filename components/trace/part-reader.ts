import { closeSync, existsSync, openSync, readFileSync, readSync } from 'node:fs';
import { END, FIELDS, pathOf, type Site } from './parts';

const EVENTS_PER_CHUNK = 1024;
const EVENT_BYTES = FIELDS * Float64Array.BYTES_PER_ELEMENT;

/** Reads one rank's events a chunk at a time, in the order that they ended. It holds no descriptor in between. */
export class PartReader {
  readonly sites: readonly Site[];
  readonly isTruncated: boolean;
  /** The end of the last event read, and Infinity once there are no more. */
  time = -Infinity;
  private position = 0;

  constructor(
    private readonly folder: string,
    readonly rank: number,
  ) {
    const path = pathOf(folder, rank, 'sites');
    // A rank that was killed may have left its last line unfinished.
    const lines = existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : [];
    this.sites = lines.map((line) => JSON.parse(line));
    this.isTruncated = existsSync(pathOf(folder, rank, 'truncated'));
  }

  read(): Float64Array {
    const chunk = new Float64Array(EVENTS_PER_CHUNK * FIELDS);
    const fd = openSync(pathOf(this.folder, this.rank, 'events'), 'r');
    const count = Math.floor(readSync(fd, chunk, 0, chunk.byteLength, this.position) / EVENT_BYTES);
    closeSync(fd);
    this.position += count * EVENT_BYTES;
    this.time = count === 0 ? Infinity : chunk[(count - 1) * FIELDS + END];
    return chunk.subarray(0, count * FIELDS);
  }
}
