import type { Writable } from 'node:stream';
import { NEWLINE } from './line-buffer';

/** How long other ranks' output waits for an unfinished line, such as a prompt, before it goes on a new one. */
const LINE_TIMEOUT_MS = 1000;
/** A piece of this size shows that the line is a long one under way, and is worth waiting for. */
const LONG_PIECE = 4096;
/** A rank with more than this waiting is held back. */
const MOST_HELD = 64 * 1024;

/** Where one stream of one rank goes. */
export interface Sink {
  write(bytes: Buffer): void;
  end(): void;
}

class Source {
  held: Buffer[] = [];
  heldBytes = 0;
  hasEnded = false;

  constructor(
    readonly label: string,
    readonly holdBack: (isHeld: boolean) => void,
  ) {}

  hold(bytes: Buffer): void {
    this.held.push(bytes);
    this.heldBytes += bytes.length;
  }

  /** Takes the whole lines that are held, or with `all` everything. */
  take(all: boolean): Buffer {
    const bytes = this.held.length === 1 ? this.held[0] : Buffer.concat(this.held);
    const end = all ? bytes.length : bytes.lastIndexOf(NEWLINE) + 1;
    this.held = end < bytes.length ? [bytes.subarray(end)] : [];
    this.heldBytes = bytes.length - end;
    return bytes.subarray(0, end);
  }
}

/** Writes several ranks' output to one stream as it comes, so that no two share a line, and no faster than it is read. */
export class MergedOutput {
  /** Those that hold something, in turn. */
  private readonly waiting = new Set<Source>();
  /** The one whose line is unfinished. */
  private owner: Source | null = null;
  private lineTimer: NodeJS.Timeout | null = null;

  /** Without `showsPrompts`, a short line is kept back until it is whole, so that no pause can split it. */
  constructor(
    private readonly destination: Writable,
    private readonly showsPrompts = true,
  ) {
    destination.on('drain', this.flush).on('close', this.flush);
  }

  /** `label` starts each line. `holdBack` is told when to stop reading from the rank, and when to go on. */
  add(label = '', holdBack: (isHeld: boolean) => void = () => {}): Sink {
    const source = new Source(label, holdBack);
    return {
      write: (bytes) => {
        source.hold(bytes);
        this.waiting.add(source);
        this.flush();
        holdBack(source.heldBytes > MOST_HELD);
      },
      end: () => {
        source.hasEnded = true;
        this.flush();
      },
    };
  }

  /** For the launcher's own lines, which wait for nobody. */
  print(text: string): void {
    this.flushAll();
    this.endLine();
    this.destination.write(`${text}\n`);
  }

  close(): void {
    this.flushAll();
    this.destination.off('drain', this.flush).off('close', this.flush);
  }

  private readonly flush = (): void => {
    if (this.destination.writableNeedDrain) return;
    if (this.owner) this.continueLine(this.owner);
    if (this.isFree) for (const source of this.waiting) this.pass(source, false);
    for (const source of this.waiting) if (this.isFree && this.mayBeginLine(source)) this.pass(source, true);
    if (this.owner && this.waiting.size > 0) this.lineTimer ??= setTimeout(this.onLineTimeout, LINE_TIMEOUT_MS);
  };

  private readonly onLineTimeout = (): void => {
    this.lineTimer = null;
    // While the reader is slow, it is the launcher that keeps the line from being finished.
    if (!this.destination.writableNeedDrain) this.endLine();
    this.flush();
  };

  private get isFree(): boolean {
    return this.owner === null || this.owner.hasEnded;
  }

  private mayBeginLine({ hasEnded, heldBytes }: Source): boolean {
    return this.showsPrompts || hasEnded || heldBytes > MOST_HELD;
  }

  /** The start of the owner's next line goes to the back of the queue. */
  private continueLine(owner: Source): void {
    if (!this.waiting.delete(owner)) return;
    if (owner.heldBytes >= LONG_PIECE) this.lineTimer?.refresh();
    this.pass(owner, !owner.held.some((bytes) => bytes.includes(NEWLINE)));
    if (owner.heldBytes > 0) this.waiting.add(owner);
  }

  private flushAll(): void {
    if (this.owner) this.pass(this.owner, true);
    for (const source of this.waiting) this.pass(source, true);
    this.stopWaiting();
  }

  private pass(source: Source, all: boolean): void {
    const bytes = source.take(all);
    if (source.heldBytes === 0) this.waiting.delete(source);
    source.holdBack(source.heldBytes > MOST_HELD);
    if (bytes.length === 0) return;
    const continues = this.owner === source;
    if (!continues) this.endLine();
    this.owner = bytes.at(-1) === NEWLINE ? null : source;
    if (this.owner === null) this.stopWaiting();
    this.destination.write(source.label ? labelled(bytes, source.label, continues) : bytes);
  }

  private endLine(): void {
    if (this.owner) this.destination.write('\n');
    this.owner = null;
    this.stopWaiting();
  }

  private stopWaiting(): void {
    if (this.lineTimer) clearTimeout(this.lineTimer);
    this.lineTimer = null;
  }
}

function labelled(bytes: Buffer, label: string, continues: boolean): Buffer {
  // latin1 maps bytes to characters one to one, so output in any encoding survives. A progress bar returns by \r.
  const text = bytes.toString('latin1').replace(/\n(?!$)|\r(?=[^\r\n])/g, `$&${label}`);
  return Buffer.from(continues ? text : label + text, 'latin1');
}
