import type * as Timeline from './timeline';

/** Joins the parts in `folder` into the file that it is named after, and removes them. Gives a summary. */
export function joinTimeline(folder: string): string {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a job that is not traced should not pay to load it
  return (require('./timeline') as typeof Timeline).joinTimeline(folder);
}
