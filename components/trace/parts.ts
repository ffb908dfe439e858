import { join } from 'node:path';

/* While a job runs, each rank writes its part of the timeline to files of its own, in one folder. */

/** An event is this many 64-bit floats. Times are milliseconds from the job's start, and `peer` is a world rank. */
export const FIELDS = 6;
export const [START, END, SITE, PEER, TAG, BYTES] = [0, 1, 2, 3, 4, 5];
/** As `peer`: there is none, or the call failed. */
export const NO_PEER = -1;

/** What events have in common, written once as a line of JSON. An event gives the number of the line. */
export interface Site {
  /** Null for a further message of the call before it, such as an entry of a batch. */
  readonly call: string | null;
  readonly kind: 'send' | 'recv' | 'collective' | 'other';
  readonly communicator: string;
  readonly size: number;
}

const FOLDER = /^(.+)\.[0-9a-f]{8}\.parts$/s;

/** `id` keeps one job from finding what another has left. */
export const folderOf = (file: string, id: string): string => `${file}.${id}.parts`;
export const fileOf = (folder: string): string | undefined => FOLDER.exec(folder)?.[1];

export type PartFile = 'events' | 'sites' | 'truncated' | 'done';

export const pathOf = (folder: string, rank: number, kind: PartFile): string => join(folder, `${rank}.${kind}`);
