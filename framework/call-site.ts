import { isAbsolute, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { RESOLVED } from './progress/event-loop';
import type { Request } from './progress/request';

const DEEPEST_FRAME = 30;
const FRAME = /^ +at (?:async )?(?:.*? \()?(.+):(\d+):\d+\)?$/gm;

/** The innermost line of the program on the present stack, as `file:line`. The text of a stack follows source maps. */
export function callingSite(): string | undefined {
  const { stackTraceLimit } = Error;
  Reflect.set(Error, 'stackTraceLimit', DEEPEST_FRAME);
  const { stack } = new Error();
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  const [own, ...callers] = [...String(stack).matchAll(FRAME)].map(([, file, line]) => ({ file, line }));
  const library = own?.file.replace(/library\.js$/, '');
  const frame = callers.find(({ file }) => !file.startsWith(library) && !file.startsWith('node:'));
  return frame && `${shortened(frame.file)}:${frame.line}`;
}

/**
 * The line that awaits a pending request, found at no cost to the call. V8 adds to a stack the async functions that
 * await the promise being settled, so the request's promise is made to follow one of ours, and then a new one.
 */
export function awaitingSite(request: Request): Promise<string | undefined> {
  const resolveOriginal = request.resolve!;
  const outcome = new Promise((resolve) => (request.resolve = resolve));
  return new Promise((resolveSite) => {
    // The empty step gives the original the time to follow this promise.
    const relay = RESOLVED.then().then(() => {
      resolveSite(callingSite());
      return outcome;
    });
    resolveOriginal(relay);
  });
}

function shortened(file: string): string {
  const path = file.startsWith('file:') ? fileURLToPath(file) : file;
  const nearby = isAbsolute(path) ? relative('', path) : path;
  return nearby.startsWith('..') ? path : nearby;
}
