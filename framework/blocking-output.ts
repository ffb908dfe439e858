interface PipeStream {
  readonly _handle?: { setBlocking?(isBlocking: boolean): void };
}

/**
 * Node writes to a file or a terminal at once, but queues what a pipe has no room for, and drops that at
 * `process.exit()`. A launcher gives a rank pipes, so this makes them behave as the file would. Node does the same on
 * Windows, and has no public way to ask for it.
 */
export function makeBlocking(stream: NodeJS.WriteStream): void {
  (stream as PipeStream)._handle?.setBlocking?.(true);
}
