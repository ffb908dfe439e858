/*
 * Node writes to a file or a terminal at once, but queues what a pipe has no room for, and drops that at
 * `process.exit()`. A launcher gives a rank pipes, so this makes them behave as the file would. Node does the same on
 * Windows, and has no public way to ask for it.
 */

interface PipeStream {
  readonly _handle?: { setBlocking?(isBlocking: boolean): void };
}

/** On `process`, since the preloaded script and the library each have a copy of this module. */
const IS_ARRANGED = Symbol.for('rankwire.blocking-output');

function makeBlocking(stream: NodeJS.WriteStream): void {
  (stream as PipeStream)._handle?.setBlocking?.(true);
}

export function makeOutputBlocking(): void {
  // Both are opened first, since opening one undoes the setting if they share a pipe.
  if (!(IS_ARRANGED in process)) [process.stdout, process.stderr].forEach(makeBlocking);
}

/** Spares a rank that prints nothing the cost of opening the streams. Call it before anything can have opened them. */
export function makeOutputBlockingOnFirstUse(): void {
  for (const name of ['stdout', 'stderr'] as const) {
    const original = Object.getOwnPropertyDescriptor(process, name)!;
    // Bun's are plain values.
    if (original.get === undefined) return;
    const get = () => {
      Object.defineProperty(process, name, original);
      makeBlocking(process[name]);
      return process[name];
    };
    Object.defineProperty(process, name, { ...original, get });
  }
  Object.defineProperty(process, IS_ARRANGED, { value: true });
}
