import { closeSync, constants, openSync, readSync } from 'node:fs';
import { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { ReadStream, type WriteStream } from 'node:tty';
import { bindLibc, CLOSE_ON_EXEC, libc, NON_BLOCKING } from '../../framework/platform/libc';
import { IS_NATIVE } from '../../framework/platform/support';

/** Carries one output stream from a rank to the launcher. */
export interface Pipe {
  /** For `spawn`. */
  readonly stdio: number | 'pipe';
  /** Call it once, after `spawn`, with the stream that `spawn` made, if any. */
  open(made: Readable | null): Readable;
  /** Once the rank has ended: settles when all that it wrote has been read. */
  drain(reader: Readable): Promise<void>;
}

interface TerminalCalls {
  openTerminal(flags: number): number;
  unlockTerminal(fd: number): number;
  terminalName(fd: number): string;
}

const calls = bindLibc<TerminalCalls>({
  openTerminal: 'int posix_openpt(int)',
  unlockTerminal: 'int unlockpt(int)',
  terminalName: 'const char *ptsname(int)',
});

const TIOCSWINSZ = 0x5414;
const QUIET_MS = 200;

/** What Node calls a pipe is a socket: a script cannot open it as /dev/stdout, and bash takes it for a remote login. */
const NODE_PIPE: Pipe = { stdio: 'pipe', open: (made) => made!, drain: untilClosedOrQuiet };

/** A terminal if the output is bound for one, and otherwise a pipe. Out of descriptors, `spawn` says so. */
export function createPipe(destination?: NodeJS.WriteStream): Pipe {
  if (!IS_NATIVE) return NODE_PIPE;
  return (destination?.isTTY ? createTerminal(destination) : null) ?? createKernelPipe() ?? NODE_PIPE;
}

function createKernelPipe(): Pipe | null {
  const ends = new Int32Array(2);
  if (libc.pipe(ends, CLOSE_ON_EXEC) !== 0) return null;
  return {
    stdio: ends[1],
    open() {
      // In a worker thread, Node warns if it closes a descriptor that it has not opened.
      libc.close(ends[1]);
      return new Socket({ fd: ends[0], readable: true, writable: false });
    },
    drain: untilClosedOrQuiet,
  };
}

/** libuv takes a terminal's hang-up for the end of its data, so the rank's end stays open here until that is read. */
function createTerminal({ rows, columns }: WriteStream): Pipe | null {
  const flags = constants.O_RDWR | constants.O_NOCTTY;
  const master = calls.openTerminal(flags | CLOSE_ON_EXEC | NON_BLOCKING);
  if (master < 0) return null;
  calls.unlockTerminal(master);
  libc.ioctl(master, TIOCSWINSZ, Uint16Array.of(rows, columns, 0, 0));
  const slave = openSync(calls.terminalName(master), flags);
  return {
    stdio: slave,
    open: () => new ReadStream(master),
    async drain(reader) {
      await setImmediate();
      while (!reader.destroyed) {
        const bytes = readWhatIsThere(master);
        if (bytes === null) break;
        reader.emit('data', bytes);
      }
      closeSync(slave);
    },
  };
}

function readWhatIsThere(fd: number): Buffer | null {
  const buffer = Buffer.allocUnsafe(4096);
  try {
    return buffer.subarray(0, readSync(fd, buffer));
  } catch {
    return null;
  }
}

/** A daemon that left the rank's group may hold the pipe open for ever. */
async function untilClosedOrQuiet(reader: Readable): Promise<void> {
  const closed = new Promise((resolve) => reader.once('close', resolve));
  let isActive = true;
  reader.on('data', () => (isActive = true));
  while (isActive && !reader.destroyed) {
    isActive = false;
    await Promise.race([closed, setTimeout(QUIET_MS, null, { ref: false }).then(() => setImmediate())]);
  }
}
