import { fstatSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';
import { setImmediate } from 'node:timers/promises';
import { LineBuffer } from './line-buffer';
import { MergedOutput, type Sink } from './merged-output';
import type { LaunchOptions, OutputStream } from './options';

/** Where the ranks' output goes, and the launcher's own. */
export interface Output {
  /**
   * `inherited`: the rank gets the launcher's own streams. `joined`: they lead to one place, so it gets one pipe for
   * both, which keeps their order.
   */
  readonly mode: 'inherited' | 'joined' | 'apart';
  /** Whether it goes to this process's streams. */
  readonly isForwarded: boolean;
  sinkFor(rank: number, stream: OutputStream, holdBack: (isHeld: boolean) => void): Sink;
  print(text: string): void;
  /** Settles when everything has been written. */
  close(): Promise<void> | void;
}

/** `onBroken` is called if a reader goes away. */
export function forwardOutput(options: LaunchOptions, size: number, onBroken: () => void): Output {
  const { label, foreground } = options;
  const isJoined = isSameFile(1, 2);
  const stdout = new MergedOutput(process.stdout, !isFile(1));
  const merged = { stdout, stderr: isJoined && foreground ? stdout : new MergedOutput(process.stderr, !isFile(2)) };
  const streams = ['stdout', 'stderr'] as const;
  for (const stream of streams) process[stream].on('error', onBroken);
  return {
    mode: !foreground ? 'apart' : size === 1 && !label ? 'inherited' : isJoined ? 'joined' : 'apart',
    isForwarded: true,
    sinkFor: (rank, stream, holdBack) => merged[stream].add(label ? `[${rank}] ` : '', holdBack),
    print: (text) => merged.stderr.print(text),
    async close() {
      for (const stream of streams) {
        merged[stream].close();
        // A reader may yet go away, and the error comes a tick after the write's callback.
        if (process[stream].writableLength > 0) await new Promise((resolve) => process[stream].write('', resolve));
        await setImmediate();
        process[stream].off('error', onBroken);
      }
    },
  };
}

/** Gives each rank's output to `deliver`, in whole lines. */
export function collectOutput(
  deliver: (rank: number, stream: OutputStream, lines: string) => void,
  print: (text: string) => void,
): Output {
  return {
    mode: 'apart',
    isForwarded: false,
    sinkFor(rank, stream) {
      const decoder = new StringDecoder();
      const lines = new LineBuffer((bytes) => deliver(rank, stream, decoder.write(bytes)));
      return { write: (bytes) => lines.push(bytes), end: () => lines.flush() };
    },
    print,
    close() {},
  };
}

// Windows gives no number to a pipe or a console, and may refuse to describe a file that is open only for writing.
const CAN_DESCRIBE_STREAMS = process.platform !== 'win32';

const isFile = (fd: number) => CAN_DESCRIBE_STREAMS && fstatSync(fd).isFile();

function isSameFile(...fds: [number, number]): boolean {
  if (!CAN_DESCRIBE_STREAMS) return false;
  const [first, second] = fds.map((fd) => fstatSync(fd, { bigint: true }));
  return first.ino === second.ino && first.dev === second.dev;
}
