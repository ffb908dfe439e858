import { appendFileSync, closeSync, openSync, writeFileSync } from 'node:fs';
import { messageOf } from '../../framework/errors';
import type { Logger } from '../../framework/logger';
import { BYTES, END, FIELDS, PEER, pathOf, SITE, START, TAG, type Site } from './parts';

const BUFFERED_EVENTS = 4096;
/** A rank that is killed loses the events of about this long. */
const FLUSH_AFTER_MS = 100;

export interface RecorderOptions {
  readonly folder: string;
  readonly rank: number;
  /** The job's start, by `clock()`. */
  readonly origin: number;
  readonly maxEvents: number;
  readonly log: Logger;
  /** Called once the part is complete. */
  readonly onClosed: () => void;
}

/** Writes one rank's part of the timeline, through a buffer of fixed size. */
export class Recorder {
  private readonly buffer = new Float64Array(BUFFERED_EVENTS * FIELDS);
  private readonly fd: number;
  private readonly timer: NodeJS.Timeout;
  private readonly origin: number;
  private used = 0;
  private flushAt = 0;
  /** How many more events it takes. */
  private room: number;
  private sites = 0;
  private unwrittenSites = '';
  private isClosed = false;

  constructor(private readonly options: RecorderOptions) {
    this.origin = options.origin;
    this.room = options.maxEvents;
    this.fd = openSync(pathOf(options.folder, options.rank, 'events'), 'w');
    this.timer = setInterval(this.flush, 5 * FLUSH_AFTER_MS).unref();
    process.on('exit', this.close);
  }

  /** Gives its number. */
  addSite(site: Site): number {
    if (this.room > 0) this.unwrittenSites += `${JSON.stringify(site)}\n`;
    return this.sites++;
  }

  record(start: number, end: number, site: number, peer: number, tag: number, bytes: number): void {
    if (this.room === 0) return;
    const { buffer, used, origin } = this;
    buffer[used + START] = start - origin;
    buffer[used + END] = end - origin;
    buffer[used + SITE] = site;
    buffer[used + PEER] = peer;
    buffer[used + TAG] = tag;
    buffer[used + BYTES] = bytes;
    this.used = used + FIELDS;
    this.room--;
    if (this.used < buffer.length && end < this.flushAt && this.room > 0) return;
    this.flushAt = end + FLUSH_AFTER_MS;
    this.flush();
  }

  readonly flush = (): void => {
    if (this.used === 0) return;
    const { folder, rank } = this.options;
    this.attempt(() => {
      if (this.unwrittenSites) appendFileSync(pathOf(folder, rank, 'sites'), this.unwrittenSites);
      writeFileSync(this.fd, this.buffer.subarray(0, this.used));
      if (this.room === 0) writeFileSync(pathOf(folder, rank, 'truncated'), '');
    });
    this.unwrittenSites = '';
    this.used = 0;
  };

  readonly close = (): void => {
    if (this.isClosed) return;
    this.isClosed = true;
    process.off('exit', this.close);
    clearInterval(this.timer);
    this.flush();
    this.room = 0;
    closeSync(this.fd);
    this.attempt(this.options.onClosed);
  };

  /** A full disk ends the timeline, and not the job. */
  private attempt(write: () => void): void {
    try {
      write();
    } catch (thrown) {
      this.room = 0;
      this.options.log.warn(`the timeline of rank ${this.options.rank} is incomplete: ${messageOf(thrown)}`);
    }
  }
}
