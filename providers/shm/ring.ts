import type { ElementType, TypedArray } from '../../framework/contracts/memory';
import { HEADER_WORDS, SHORT_MESSAGE, type ShortWay, type TransportPeer } from '../../framework/contracts/transport';
import { copyElements, viewsOf } from '../../framework/memory/elements';
import type { Mapping } from '../../framework/native/mapping';

/*
 * A ring carries fragments one way between two processes, without locks. It has three parts:
 *   control words, each on a cache line of its own;
 *   cells of one cache line: sequence number, length, header, and the data if it is short;
 *   the data area, where longer data follow each other at positions that both sides work out alike.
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
const DATA_READ = 65;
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

/** Where `span` bytes go in the data area. They never wrap: what does not fit before the end starts at the beginning. */
function placeData(position: number, span: number, dataBytes: number): number {
  const slack = span > PAGE / 2 ? PAGE - 1 : 0;
  const start = (position + slack) & ~slack;
  const room = dataBytes - (start & (dataBytes - 1));
  return (start + (span > room ? room : 0)) | 0;
}

export class RingWriter implements ShortWay {
  /** One word for the two ends' own use. */
  readonly claim: Int32Array;
  private readonly words: Int32Array;
  private readonly numbers: Float64Array;
  /** The whole ring as each type of element, by its index. */
  private readonly views: readonly TypedArray[];
  private readonly dataBytes: number;
  private cell = FIRST_CELL;
  private position = FIRST_POSITION;
  /** The reader's counters as last seen. They are looked at again only when the ring seems full. */
  private cellsRead = FIRST_CELL;
  private dataRead = FIRST_POSITION;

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
    this.words[DATA_READ] = FIRST_POSITION;
  }

  write(kind: number, a: number, b: number, c: number, data: TypedArray, type: ElementType, length: number): boolean {
    const { words, cell, dataBytes } = this;
    const lines = (length + LINE - 1) & -LINE;
    const span = length > INLINE_BYTES ? lines : 0;
    const start = placeData(this.position, span, dataBytes);
    const end = (start + span) | 0;
    if ((((end - this.dataRead) | 0) > dataBytes || ((cell - this.cellsRead) | 0) === CELLS) && !this.hasRoom(end))
      return false;
    const at = wordOf(cell);
    const inCell = 4 * at + INLINE_START;
    const inArea = DATA_START + (start & (dataBytes - 1));
    copyElements.call(this.views[type.index], data, (span === 0 ? inCell : inArea) >> type.shift);
    words[at + LENGTH] = length;
    words[at + HEADER] = kind;
    words[at + HEADER + 1] = a;
    words[at + HEADER + 2] = b;
    words[at + HEADER + 3] = c;
    this.position = end;
    this.cell = (cell + 1) | 0;
    if (NEEDS_FENCES) Atomics.store(words, at, this.cell);
    else words[at] = this.cell;
    if (words[READER_STATE] !== BUSY || (cell & (LINES_AHEAD - 1)) === 0) this.afterWrite();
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
    this.cellsRead = Atomics.load(this.words, CELLS_READ);
    this.dataRead = Atomics.load(this.words, DATA_READ);
    return ((end - this.dataRead) | 0) <= this.dataBytes && ((this.cell - this.cellsRead) | 0) !== CELLS;
  }

  private afterWrite(): void {
    const { words, cell } = this;
    // The exchange is a full fence, so either the reader sees the cell before it sleeps, or we see that it sleeps.
    if (words[READER_STATE] !== BUSY && Atomics.compareExchange(words, READER_STATE, ASLEEP, DROWSY) === ASLEEP)
      this.wakeReader();
    if ((cell & (LINES_AHEAD - 1)) !== 1 || ((cell + LINES_AHEAD - this.cellsRead) | 0) >= CELLS) return;
    // The next cell is left out, since the reader may be polling it.
    for (let i = 1; i <= LINES_AHEAD; i++) words[wordOf(cell + i) + LENGTH] = 0;
  }
}

export class RingReader {
  /** Whether anything has come since this was last cleared. */
  active = false;
  readonly claim: Int32Array;
  /** A fragment has come when `words[at]` is `sequence`. */
  readonly words: Int32Array;
  at = wordOf(FIRST_CELL);
  sequence = (FIRST_CELL + 1) | 0;
  private readonly buffer: ArrayBuffer;
  private readonly bytes: Uint8Array;
  private readonly dataBytes: number;
  private readonly header = new Int32Array(HEADER_WORDS);
  private position = FIRST_POSITION;
  /** Since the last report. */
  private hasSlept = false;
  private reportedCell = FIRST_CELL;
  private reportedPosition = FIRST_POSITION;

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
    this.dataBytes = (buffer.byteLength - DATA_START) | 0;
  }

  hasFragment(): boolean {
    return Atomics.load(this.words, this.at) === this.sequence;
  }

  /** Delivers the fragment that has come. One at a time lets the program post its next receive first. */
  read(): void {
    const { words, at, dataBytes, sequence: cell } = this;
    if (NEEDS_FENCES) Atomics.load(words, at);
    const length = words[at + LENGTH];
    const lines = (length + LINE - 1) & -LINE;
    const span = length > INLINE_BYTES ? lines : 0;
    const start = placeData(this.position, span, dataBytes);
    const end = (start + span) | 0;
    const inCell = 4 * at + INLINE_START;
    const inArea = DATA_START + (start & (dataBytes - 1));
    const offset = span === 0 ? inCell : inArea;
    this.position = end;
    this.at = wordOf(cell);
    this.sequence = (cell + 1) | 0;
    this.active = true;
    if (words[at + HEADER] === SHORT_MESSAGE && length >= 0 && length <= dataBytes)
      this.peer.deliverShort(words[at + HEADER + 1], words[at + HEADER + 2], this.buffer, offset, length);
    else this.deliverOther(at, offset, length);
    if (((end - this.reportedPosition) | 0) >= dataBytes >> 3 || ((cell - this.reportedCell) | 0) >= CELLS / 4)
      this.report(cell);
  }

  /** Asks the writer for a wake-up with its next fragment. False if a fragment that is on its way now may bring none. */
  requestWakeUp(): boolean {
    this.hasSlept = true;
    return Atomics.exchange(this.words, READER_STATE, ASLEEP) !== BUSY;
  }

  get writerHasClosed(): boolean {
    return Atomics.load(this.words, WRITER_CLOSED) !== 0;
  }

  private deliverOther(at: number, offset: number, length: number): void {
    const { words, header } = this;
    if (length === NOTE) return this.onNote(new Float64Array(this.buffer, 4 * (at + HEADER), NOTE_NUMBERS));
    if (length < 0 || length > this.dataBytes) return this.peer.lose('its ring is corrupt');
    for (let i = 0; i < HEADER_WORDS; i++) header[i] = words[at + HEADER + i];
    this.peer.deliver(header, this.bytes, offset, length);
  }

  private report(cell: number): void {
    const { words } = this;
    this.reportedCell = cell;
    this.reportedPosition = this.position;
    Atomics.store(words, CELLS_READ, cell);
    Atomics.store(words, DATA_READ, this.position);
    // Clearing the flag makes one sleep cost one wake-up.
    if (Atomics.exchange(words, WRITER_ASLEEP, 0) !== 0) this.wakeWriter();
    if (!this.hasSlept && words[READER_STATE] === DROWSY) Atomics.store(words, READER_STATE, BUSY);
    this.hasSlept = false;
  }
}
