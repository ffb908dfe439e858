import { HEADER_WORDS, type TransportPeer } from '../../framework/contracts/transport';
import { copyBytes } from '../../framework/memory/bytes';
import type { Mapping } from '../../framework/native/mapping';
import { RecurringViews } from './views';

/*
 * A ring carries fragments one way between two processes, without locks. It has three parts:
 *   control words, each on a cache line of its own;
 *   cells of one cache line: sequence number, length, header, and the data if it is short;
 *   the data area, where longer data follow each other at positions that both sides work out alike.
 * The sequence number is stored last, so a short message costs the reader one cache miss. Pages are touched only when
 * used, so a pair that trades only short messages never pays for the data area.
 */
const LINE = 64;
const [READER_STATE, WRITER_ASLEEP, CELLS_READ, DATA_READ] = [0, 32, 64, 65];
const [WRITER_CLOSED, CLAIM] = [96, 112];
/**
 * A writer fences, as a wake-up needs, only for a reader that has slept of late. A busy reader that goes to sleep can
 * therefore be missed, and looks once more: see `Poller`.
 */
const [BUSY, DROWSY, ASLEEP] = [0, 1, 2];
const CELLS_START = 512;
const CELLS = 512;
const [SEQUENCE, LENGTH, HEADER] = [0, 1, 2];
const INLINE_START = 4 * (HEADER + HEADER_WORDS);
const INLINE_BYTES = LINE - INLINE_START;
const PAGE = 4096;
/** Lines that the writer asks for together, ahead of use, so that their misses overlap. */
const LINES_AHEAD = 16;
/** In place of a length: the cell holds numbers for the endpoint at the other end. */
const NOTE = -1;
export const NOTE_NUMBERS = 7;
/** Long data starts in mid-page, far from where large arrays do: see memory/bytes.ts for what being near would cost. */
const DATA_START = CELLS * LINE + (PAGE >> 1);
/** Counters start just short of their wrap, so that wrapping is not a rare event. `| 0` keeps V8 from boxing them. */
const FIRST_CELL = (2 ** 31 - CELLS) | 0;
const FIRST_POSITION = (2 ** 31 - 2 ** 16) | 0;

/** The reader reports progress in batches, so the data area must hold several fragments. */
export const MIN_FRAGMENTS_PER_RING = 4;
export const MIN_DATA_BYTES = 8 * PAGE;

export function ringBytes(dataBytes: number): number {
  return DATA_START + dataBytes;
}

/** V8 makes calls of `Atomics`, but on x86 plain loads and stores already keep their order. */
const IS_X86 = process.arch === 'x64';
const load: (words: Int32Array, index: number) => number = IS_X86 ? (words, index) => words[index] : Atomics.load;
const store: (words: Int32Array, index: number, value: number) => number = IS_X86
  ? (words, index, value) => (words[index] = value)
  : Atomics.store;

const cellWord = (cell: number) => (CELLS_START + (cell & (CELLS - 1)) * LINE) >> 2;
const wholeLines = (length: number) => (length + LINE - 1) & -LINE;

/** Data never wraps: what does not fit before the end starts at the beginning. */
function placeData(position: number, length: number, dataBytes: number): number {
  const start = length > PAGE / 2 ? (position + PAGE - 1) & -PAGE : position;
  const room = dataBytes - (start & (dataBytes - 1));
  return length <= room ? start : (start + room) | 0;
}

export class RingWriter {
  /** One word for the two ends' own use. */
  readonly claim: Int32Array;
  private readonly numbers: Float64Array;
  private readonly words: Int32Array;
  private readonly bytes: Uint8Array;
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
    this.bytes = new Uint8Array(buffer);
    this.numbers = new Float64Array(buffer, 0, DATA_START / 8);
    this.claim = new Int32Array(buffer, 4 * CLAIM, 1);
    this.dataBytes = (buffer.byteLength - DATA_START) | 0;
    this.words[READER_STATE] = DROWSY;
    this.words[CELLS_READ] = FIRST_CELL;
    this.words[DATA_READ] = FIRST_POSITION;
  }

  write(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean {
    const { words } = this;
    const at = cellWord(this.cell);
    if (!this.hasCell()) return false;
    if (length <= INLINE_BYTES) copyBytes(this.bytes, 4 * at + INLINE_START, data, offset, length);
    else if (!this.writeData(data, offset, length)) return false;
    words[at + LENGTH] = length;
    words[at + HEADER] = header[0];
    words[at + HEADER + 1] = header[1];
    words[at + HEADER + 2] = header[2];
    words[at + HEADER + 3] = header[3];
    this.publish(at);
    return true;
  }

  hasCell(): boolean {
    return ((this.cell - this.cellsRead) | 0) !== CELLS || this.sawProgress(CELLS_READ);
  }

  /** Only after `hasCell`. */
  writeNote(numbers: Float64Array): void {
    const at = cellWord(this.cell);
    for (let i = 0; i < NOTE_NUMBERS; i++) this.numbers[((at + HEADER) >> 1) + i] = numbers[i];
    this.words[at + LENGTH] = NOTE;
    this.publish(at);
  }

  /** Asks the reader for a wake-up when it makes room. The caller must try to write once more before it sleeps. */
  requestWakeUp(): void {
    Atomics.store(this.words, WRITER_ASLEEP, 1);
  }

  close(): void {
    Atomics.store(this.words, WRITER_CLOSED, 1);
  }

  private publish(at: number): void {
    store(this.words, at + SEQUENCE, (this.cell = (this.cell + 1) | 0));
    if (load(this.words, READER_STATE) !== BUSY) this.wakeIfAsleep();
    if ((this.cell & (LINES_AHEAD - 1)) === 0) this.touchLinesAhead();
  }

  /** The exchange is a full fence, so either the reader sees the cell before it sleeps, or we see that it sleeps. */
  private wakeIfAsleep(): void {
    if (Atomics.compareExchange(this.words, READER_STATE, ASLEEP, DROWSY) === ASLEEP) this.wakeReader();
  }

  /** Leaves out the next cell, which the reader may be polling. */
  private touchLinesAhead(): void {
    if (((this.cell + LINES_AHEAD - this.cellsRead) | 0) >= CELLS) return;
    for (let i = 1; i <= LINES_AHEAD; i++) this.words[cellWord(this.cell + i) + LENGTH] = 0;
  }

  private writeData(data: Uint8Array, offset: number, length: number): boolean {
    const start = placeData(this.position, length, this.dataBytes);
    const end = (start + wholeLines(length)) | 0;
    while (((end - this.dataRead) | 0) > this.dataBytes) if (!this.sawProgress(DATA_READ)) return false;
    copyBytes(this.bytes, DATA_START + (start & (this.dataBytes - 1)), data, offset, length);
    this.position = end;
    return true;
  }

  private sawProgress(counter: number): boolean {
    const value = load(this.words, counter);
    if (counter === CELLS_READ) return this.cellsRead !== (this.cellsRead = value);
    return this.dataRead !== (this.dataRead = value);
  }
}

export class RingReader {
  /** Whether anything has come since this was last cleared. */
  active = false;
  readonly claim: Int32Array;
  private readonly numbers: Float64Array;
  private views: RecurringViews | null = null;
  private readonly note = new Float64Array(NOTE_NUMBERS);
  private readonly words: Int32Array;
  private readonly bytes: Uint8Array;
  private readonly dataBytes: number;
  private readonly header = new Int32Array(HEADER_WORDS);
  private cell = FIRST_CELL;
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
    this.words = new Int32Array(buffer);
    this.bytes = new Uint8Array(buffer);
    this.numbers = new Float64Array(buffer, 0, DATA_START / 8);
    this.claim = new Int32Array(buffer, 4 * CLAIM, 1);
    this.dataBytes = (buffer.byteLength - DATA_START) | 0;
  }

  /**
   * Delivers the next fragment if it has come, and returns how many that was. One at a time lets the program post its
   * next receive first, which spares that message a copy.
   */
  read(): number {
    if (!this.hasFragment()) return 0;
    this.deliverOne();
    return 1;
  }

  /** Asks the writer for a wake-up with its next fragment. False if a fragment that is on its way now may bring none. */
  requestWakeUp(): boolean {
    this.hasSlept = true;
    return Atomics.exchange(this.words, READER_STATE, ASLEEP) !== BUSY;
  }

  get writerHasClosed(): boolean {
    return Atomics.load(this.words, WRITER_CLOSED) !== 0;
  }

  hasFragment(): boolean {
    return load(this.words, cellWord(this.cell) + SEQUENCE) === ((this.cell + 1) | 0);
  }

  private deliverOne(): void {
    const { words, header } = this;
    const at = cellWord(this.cell);
    const length = words[at + LENGTH];
    header[0] = words[at + HEADER];
    header[1] = words[at + HEADER + 1];
    header[2] = words[at + HEADER + 2];
    header[3] = words[at + HEADER + 3];
    this.cell = (this.cell + 1) | 0;
    this.active = true;
    if (length >>> 0 <= INLINE_BYTES) this.peer.deliver(header, this.bytes, 4 * at + INLINE_START, length);
    else if (length === NOTE) this.deliverNote(at);
    else this.deliverData(length);
    if (((this.cell - this.reportedCell) | 0) >= CELLS / 4) this.report();
  }

  private deliverData(length: number): void {
    const { bytes, dataBytes } = this;
    if (length >>> 0 > dataBytes) return this.peer.lose('its ring is corrupt');
    const start = placeData(this.position, length, dataBytes);
    const offset = DATA_START + (start & (dataBytes - 1));
    this.position = (start + wholeLines(length)) | 0;
    const view = RecurringViews.areWorthIt(length)
      ? (this.views ??= new RecurringViews(bytes.buffer)).find(offset, length)
      : null;
    this.peer.deliver(this.header, view ?? bytes, view ? 0 : offset, length);
    if (((this.position - this.reportedPosition) | 0) >= dataBytes >> 3) this.report();
  }

  private deliverNote(at: number): void {
    for (let i = 0; i < NOTE_NUMBERS; i++) this.note[i] = this.numbers[((at + HEADER) >> 1) + i];
    this.onNote(this.note);
  }

  private report(): void {
    Atomics.store(this.words, CELLS_READ, (this.reportedCell = this.cell));
    Atomics.store(this.words, DATA_READ, (this.reportedPosition = this.position));
    // Clearing the flag makes one sleep cost one wake-up.
    if (load(this.words, WRITER_ASLEEP) && Atomics.exchange(this.words, WRITER_ASLEEP, 0)) this.wakeWriter();
    if (!this.hasSlept && load(this.words, READER_STATE) === DROWSY) Atomics.store(this.words, READER_STATE, BUSY);
    this.hasSlept = false;
  }
}
