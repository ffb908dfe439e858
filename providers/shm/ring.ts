import type { ElementType, TypedArray } from '../../framework/contracts/memory';
import {
  HEADER_WORDS,
  SHORT_MESSAGE,
  type ShortReceiver,
  type ShortSender,
  type TransportPeer,
} from '../../framework/contracts/transport';
import { copyElements, viewsOf } from '../../framework/memory/elements';
import type { Mapping } from '../../framework/platform/mapping';
import { loosen } from '../../framework/shapes';

/*
 * A ring carries fragments one way between two processes, without locks. It has three parts:
 *   control words, each on a cache line of its own;
 *   cells of one cache line: sequence number, length, header, and either short data or the place of longer data;
 *   the data area, where longer data follow each other.
 * The sequence number is stored last, so a short message costs the reader one cache miss. Pages are touched only when
 * used, so a pair that trades only short messages never pays for the data area.
 *
 * `write` and `read` do the same arithmetic for every length. V8 throws compiled code away at the first step that it
 * has not seen taken, so a branch by length would cost milliseconds when a program's messages change size.
 */
const LINE = 64;
const READER_STATE = 0;
const WRITER_ASLEEP = 32;
const CELLS_READ = 64;
const WRITER_CLOSED = 96;
const CLAIM = 112;

/**
 * A writer fences, as a wake-up needs, only for a reader that has slept of late. A busy reader that goes to sleep can
 * therefore be missed, and looks once more: see `Poller`.
 */
const BUSY = 0;
const DROWSY = 1;
const ASLEEP = 2;

const CELLS = 512;
const CELL_WORDS = 16;
const FIRST_CELL_WORD = 128;
// A cell's words. The sequence number is the first.
const LENGTH = 1;
const HEADER = 2;
const PLACE = 6;
const INLINE_START = 24;
const INLINE_BYTES = 40;
/** In place of a length: the cell holds numbers for the endpoint at the other end. */
const NOTE = -1;
export const NOTE_NUMBERS = 7;

const PAGE = 4096;
/** Lines that the writer asks for together, ahead of use, so that their misses overlap. */
const LINES_AHEAD = 16;
/** Long data starts in mid-page, far from where large arrays do: see memory/bytes.ts for what being near would cost. */
const DATA_START = CELLS * LINE + PAGE / 2;
/** Counters start just short of their wrap, so that wrapping is not a rare event. `| 0` keeps V8 from boxing them. */
const FIRST_CELL = (2 ** 31 - CELLS) | 0;
const FIRST_POSITION = (2 ** 31 - 2 ** 16) | 0;

/** The reader reports progress in batches, so the data area must hold several fragments. */
export const MIN_FRAGMENTS_PER_RING = 4;
export const MIN_DATA_BYTES = 8 * PAGE;

/** V8 makes calls of `Atomics`, but on x86 plain loads and stores already keep their order. */
const NEEDS_FENCES = process.arch !== 'x64';

export function ringBytes(dataBytes: number): number {
  return DATA_START + dataBytes;
}

function wordOf(cell: number): number {
  return FIRST_CELL_WORD + (cell & (CELLS - 1)) * CELL_WORDS;
}

export class RingWriter implements ShortSender {
  /** One word for the two ends' own use. */
  readonly claim: Int32Array;
  private readonly words: Int32Array;
  private readonly numbers: Float64Array;
  /** The whole ring as each type of element, by its index. */
  private readonly views: readonly TypedArray[];
  private readonly dataBytes: number;
  private cell = FIRST_CELL;
  private position = FIRST_POSITION;
  /** The position before each cell's data. */
  private readonly positions = new Int32Array(CELLS);
  /** Where room ends, by what the reader had reported when the ring last seemed full. */
  private cellLimit = (FIRST_CELL + CELLS) | 0;
  private positionLimit: number;

  constructor(
    { buffer }: Mapping,
    private readonly wakeReader: () => void,
  ) {
    this.words = new Int32Array(buffer);
    this.numbers = new Float64Array(buffer);
    this.views = viewsOf(buffer);
    this.claim = new Int32Array(buffer, 4 * CLAIM, 1);
    this.dataBytes = (buffer.byteLength - DATA_START) | 0;
    this.words[READER_STATE] = DROWSY;
    this.words[CELLS_READ] = FIRST_CELL;
    this.positionLimit = (FIRST_POSITION + this.dataBytes) | 0;
    loosen(this);
  }

  write(kind: number, a: number, b: number, c: number, data: TypedArray, type: ElementType, length: number): boolean {
    const { words, cell, position, dataBytes } = this;
    const lines = (length + LINE - 1) & -LINE;
    const span = length > INLINE_BYTES ? lines : 0;
    const slack = span > PAGE / 2 ? PAGE - 1 : 0;
    const aligned = (position + slack) & ~slack;
    // Data never wraps: what does not fit before the end starts at the beginning.
    const room = dataBytes - (aligned & (dataBytes - 1));
    const start = (aligned + (span > room ? room : 0)) | 0;
    const end = (start + span) | 0;
    if ((((end - this.positionLimit) | 0) > 0 || cell === this.cellLimit) && !this.hasRoom(end)) return false;

    const slot = cell & (CELLS - 1);
    const at = FIRST_CELL_WORD + slot * CELL_WORDS;
    const inCell = 4 * at + INLINE_START;
    const inArea = DATA_START + (start & (dataBytes - 1));
    copyElements.call(this.views[type.index], data, (span === 0 ? inCell : inArea) >> type.shift);
    // Data in the cell needs no place, so that store goes where the next overwrites it.
    words[at + (span === 0 ? LENGTH : PLACE)] = inArea;
    words[at + LENGTH] = length;
    words[at + HEADER] = kind;
    words[at + HEADER + 1] = a;
    words[at + HEADER + 2] = b;
    words[at + HEADER + 3] = c;
    const next = (cell + 1) | 0;
    if (NEEDS_FENCES) Atomics.store(words, at, next);
    else words[at] = next;
    this.positions[slot] = position;
    this.position = end;
    this.cell = next;
    if (words[READER_STATE] !== BUSY || (next & (LINES_AHEAD - 1)) === 0) this.afterWrite();
    return true;
  }

  hasCell(): boolean {
    return this.hasRoom(this.position);
  }

  /** Only after `hasCell`. */
  writeNote(numbers: Float64Array): void {
    const at = wordOf(this.cell);
    this.numbers.set(numbers, (at + HEADER) >> 1);
    this.words[at + LENGTH] = NOTE;
    this.positions[this.cell & (CELLS - 1)] = this.position;
    this.cell = (this.cell + 1) | 0;
    Atomics.store(this.words, at, this.cell);
    this.afterWrite();
  }

  /** Asks the reader for a wake-up when it makes room. The caller must try to write once more before it sleeps. */
  requestWakeUp(): void {
    Atomics.store(this.words, WRITER_ASLEEP, 1);
  }

  close(): void {
    Atomics.store(this.words, WRITER_CLOSED, 1);
  }

  /** Whether there is a cell, and room for data up to `end`. */
  private hasRoom(end: number): boolean {
    const cellsRead = Atomics.load(this.words, CELLS_READ);
    const firstUnread = this.positions[cellsRead & (CELLS - 1)];
    this.cellLimit = (cellsRead + CELLS) | 0;
    this.positionLimit = ((cellsRead === this.cell ? this.position : firstUnread) + this.dataBytes) | 0;
    return ((end - this.positionLimit) | 0) <= 0 && this.cell !== this.cellLimit;
  }

  private afterWrite(): void {
    'no inline';
    const { words, cell } = this;
    // The exchange is a full fence, so either the reader sees the cell before it sleeps, or we see that it sleeps.
    if (words[READER_STATE] !== BUSY && Atomics.compareExchange(words, READER_STATE, ASLEEP, DROWSY) === ASLEEP)
      this.wakeReader();
    if ((cell & (LINES_AHEAD - 1)) !== 0 || ((this.cellLimit - cell) | 0) <= LINES_AHEAD) return;
    // The next cell is left out, since the reader may be polling it.
    for (let i = 1; i <= LINES_AHEAD; i++) words[wordOf(cell + i) + LENGTH] = 0;
  }
}

export class RingReader implements ShortReceiver {
  lastB = 0;
  /** Whether anything has come since this was last cleared. */
  active = false;
  readonly claim: Int32Array;
  /** A fragment has come when `words[at]` is `sequence`. */
  readonly words: Int32Array;
  at = wordOf(FIRST_CELL);
  sequence = (FIRST_CELL + 1) | 0;
  private readonly buffer: ArrayBuffer;
  private readonly bytes: Uint8Array;
  private readonly header = new Int32Array(HEADER_WORDS);
  /** Room is reported when this many bytes have been read, with each cell counted as `cellWeight` more. */
  private readonly reportBytes: number;
  private readonly cellWeight: number;
  private untilReport: number;
  /** Since the last report. */
  private hasSlept = false;

  constructor(
    { buffer }: Mapping,
    private readonly peer: TransportPeer,
    private readonly wakeWriter: () => void,
    private readonly onNote: (numbers: Float64Array) => void,
  ) {
    this.buffer = buffer;
    this.words = new Int32Array(buffer);
    this.bytes = new Uint8Array(buffer);
    this.claim = new Int32Array(buffer, 4 * CLAIM, 1);
    // Data takes at most three times its length, so a writer that has to wait is always owed a report.
    this.untilReport = this.reportBytes = (buffer.byteLength - DATA_START) >> 3;
    this.cellWeight = (this.reportBytes / (CELLS / 4)) | 0;
    loosen(this);
  }

  hasFragment(spins = 0): boolean {
    const { words, at, sequence } = this;
    for (let spin = 0; words[at] !== sequence; spin++) if (spin === spins) return false;
    return true;
  }

  read(a: number, b: number, into: TypedArray, type: ElementType, capacity: number): number {
    const { words, at, sequence } = this;
    if (NEEDS_FENCES) Atomics.load(words, at);
    const length = words[at + LENGTH];
    const actualB = words[at + HEADER + 2];
    const { shift } = type;
    const count = length >> shift;
    if (words[at + HEADER] !== SHORT_MESSAGE || words[at + HEADER + 1] !== a || (b !== actualB && b !== -1)) return -1;
    if ((length | actualB) < 0 || length > capacity || count << shift !== length) return -1;
    const inCell = 4 * at + INLINE_START;
    const inArea = words[at + PLACE];
    copyElements.call(into, new type.View(this.buffer, length > INLINE_BYTES ? inArea : inCell, count));
    this.lastB = actualB;
    this.at = FIRST_CELL_WORD + (sequence & (CELLS - 1)) * CELL_WORDS;
    this.sequence = (sequence + 1) | 0;
    const untilReport = this.untilReport - length - this.cellWeight;
    this.untilReport = untilReport;
    if (untilReport <= 0) this.report();
    return length;
  }

  /** Hands over the fragment that has come. One at a time lets the program post its next receive first. */
  deliver(): void {
    'no inline';
    const { words, at, sequence, header } = this;
    if (NEEDS_FENCES) Atomics.load(words, at);
    const length = words[at + LENGTH];
    const inCell = 4 * at + INLINE_START;
    const inArea = words[at + PLACE];
    const offset = length > INLINE_BYTES ? inArea : inCell;
    header[0] = words[at + HEADER];
    header[1] = words[at + HEADER + 1];
    header[2] = words[at + HEADER + 2];
    header[3] = words[at + HEADER + 3];
    this.at = wordOf(sequence);
    this.sequence = (sequence + 1) | 0;
    this.active = true;
    if (length === NOTE) this.onNote(new Float64Array(this.buffer, 4 * (at + HEADER), NOTE_NUMBERS));
    else if ((length | offset) < 0 || offset + length > this.bytes.length) this.peer.lose('its ring is corrupt');
    else this.peer.deliver(header, this.bytes, offset, length);
    this.untilReport -= Math.max(length, 0) + this.cellWeight;
    if (this.untilReport <= 0) this.report();
  }

  /** Asks the writer for a wake-up with its next fragment. False if a fragment that is on its way now may bring none. */
  requestWakeUp(): boolean {
    this.hasSlept = true;
    const wasBusy = Atomics.exchange(this.words, READER_STATE, ASLEEP) === BUSY;
    // Keeps the caller's next look from being made before the request.
    if (NEEDS_FENCES) Atomics.load(this.words, this.at);
    return !wasBusy;
  }

  get writerHasClosed(): boolean {
    return Atomics.load(this.words, WRITER_CLOSED) !== 0;
  }

  private report(): void {
    'no inline';
    const { words } = this;
    this.untilReport = this.reportBytes;
    this.active = true;
    Atomics.store(words, CELLS_READ, this.sequence - 1);
    // Clearing the flag makes one sleep cost one wake-up.
    if (Atomics.load(words, WRITER_ASLEEP) !== 0 && Atomics.exchange(words, WRITER_ASLEEP, 0) !== 0) this.wakeWriter();
    if (!this.hasSlept && words[READER_STATE] === DROWSY) Atomics.store(words, READER_STATE, BUSY);
    this.hasSlept = false;
  }
}
