import type { Gather, Loop, Sequence, Shape } from '../../../framework/datatype';
import { countOf, offsetOf, pieceOf, startOf, type Composite } from '../../../framework/datatype/pieces';
import { copyRun, type Lanes } from '../base/lanes';

/** Moves the whole pieces from `first` up to `end` of the one shape that it was generated for. */
export type PieceLoop = (data: Lanes, origin: number, first: number, end: number, packed: Lanes, at: number) => void;

/** The bytes in one unit of the loop's indices: 8 and 4 index aligned words, and 1 goes through a DataView. */
export type Unit = 1 | 4 | 8;

interface Variant {
  readonly packing: boolean;
  readonly unit: Unit;
  /** Whether indices may pass `LARGEST_INDEX`. */
  readonly huge: boolean;
}

/**
 * Masking with this tells the engine an index's range, which spares each access an overflow check and a sign extension.
 * It changes no index that is used: a shape's origin is a real byte, so only the constants added to it can be negative.
 */
export const LARGEST_INDEX = 2 ** 30 - 1;
const UNROLLED_WORDS = 16;
/** From here on a run is worth a call to memcpy. */
const MEMCPY_WORDS = 128;
/** Keeps a loop small enough for the engine to optimise. */
const MAX_NODES = 32;

/** The widest unit that divides all of a shape's offsets and sizes, or null if one loop should not cover the shape. */
export function widestUnit(root: Composite): Unit | null {
  if (root.kind === 'sequence' && !isTable(root)) return null;
  const pending: Shape[] = [root];
  let bits = 0;
  for (let nodes = 0; pending.length > 0; nodes++) {
    const shape = pending.pop()!;
    if (nodes + pending.length >= MAX_NODES) return null;
    if (shape.kind === 'run') bits |= shape.size;
    else if (shape.kind === 'loop') bits |= shape.stride;
    else for (const offset of shape.offsets) bits |= offset;
    if (shape.kind === 'loop' || shape.kind === 'gather') pending.push(shape.body);
    else if (shape.kind === 'sequence' && isTable(shape)) for (const start of shape.starts) bits |= start;
    else if (shape.kind === 'sequence') for (const part of shape.parts) pending.push(part);
  }
  return unitFor(bits);
}

/** The widest unit that divides every number that was or-ed into `bits`. */
export function unitFor(bits: number): Unit {
  return (bits & 7) === 0 ? 8 : (bits & 3) === 0 ? 4 : 1;
}

/** Many runs of different lengths are looked up in a table; a few are spelt out. */
function isTable(shape: Sequence): boolean {
  return shape.parts.length > MAX_NODES / 2 && shape.parts.every((part) => part.kind === 'run');
}

export function generateLoop(shape: Composite, variant: Variant): PieceLoop {
  return new LoopGenerator(variant).generate(shape);
}

/** An index in generated code: an expression, plus a constant in bytes. */
type Index = readonly [expression: string, bytes: number];

const plus = ([expression, bytes]: Index, more: number): Index => [expression, bytes + more];

/** Nothing but fixed text and a shape's validated integers goes into the source; tables are passed in as arrays. */
class LoopGenerator {
  private readonly tables: (Int32Array | Float64Array)[] = [];
  private readonly unit: Unit;
  private readonly wordBytes: number;
  private loops = 0;

  constructor(private readonly variant: Variant) {
    this.unit = variant.unit;
    this.wordBytes = Math.max(4, variant.unit);
  }

  generate(shape: Composite): PieceLoop {
    const { unit } = this;
    const view = { 1: 'unaligned', 4: 'words32', 8: 'words64' }[unit];
    const toIndex = (lanes: string, byte: string) =>
      this.integer(unit === 1 ? byte : `(${byte} + ${lanes}.skew) / ${unit}`);
    const body = this.pieces(shape, ['o', 0], ['p', 0], 'first', 'end');
    const tables = this.tables.map((_, i) => `outer${i}`);
    // As constants, the tables have their addresses and lengths compiled in, but only if they are read before the loops.
    const source = `'use strict';
      return function ${this.variant.packing ? 'pack' : 'unpack'}(data, origin, first, end, packed, at) {
        ${lines(tables.length, (i) => `const table${i} = ${tables[i]};`)}
        const d = data.${view}, k = packed.${view}, o = ${toIndex('data', 'origin')}, p = ${toIndex('packed', 'at')};
        first = ${this.integer('first')}, end = ${this.integer('end')};
        ${body}
      };`;
    return new Function('copyRun', ...tables, source)(copyRun, ...this.tables);
  }

  private whole(shape: Shape, data: Index, packed: Index): string {
    if (shape.kind === 'run') return this.run(shape.size, data, packed);
    const count = countOf(shape);
    const needsLoop = shape.kind === 'sequence' ? isTable(shape) : count > this.unrollingOf(shape.body);
    if (needsLoop) return this.pieces(shape, data, packed, '0', `${count}`);
    return lines(count, (i) =>
      this.whole(pieceOf(shape, i), plus(data, offsetOf(shape, i)), plus(packed, startOf(shape, i))),
    );
  }

  private unrollingOf(body: Shape): number {
    return Math.max(1, Math.floor(UNROLLED_WORDS / Math.ceil(body.size / this.wordBytes)));
  }

  private pieces(shape: Composite, data: Index, packed: Index, first: string, end: string): string {
    if (shape.kind === 'sequence') return this.runTable(shape, data, packed, first, end);
    const [i, o, p] = this.variables('i', 'o', 'p');
    const stride = shape.kind === 'loop' ? shape.stride : 0;
    const dataOf = this.piecesOrigins(shape, i, o);
    const { body } = shape;
    const loop = (step: number) => `
      for (; ${i} <= ${end} - ${step}; ${i} = ${this.integer(`${i} + ${step}`)}) {
        ${lines(step, (n) => this.whole(body, dataOf(n), [p, n * body.size]))}
        ${o} = ${this.integer(this.index([o, step * stride]))};
        ${p} = ${this.integer(this.index([p, step * body.size]))};
      }`;
    const unrolling = this.unrollingOf(body);
    const isEven = unrolling === 1 || Number(end) % unrolling === 0;
    return `
      let ${i} = ${first}, ${p} = ${this.index(packed)};
      let ${o} = ${this.integer(`${this.index(data)} + ${first} * ${stride / this.unit}`)};
      ${loop(unrolling)}
      ${isEven ? '' : loop(1)}`;
  }

  /** Where the piece that is `n` after the piece `i` lies. */
  private piecesOrigins(shape: Loop | Gather, i: string, o: string): (n: number) => Index {
    if (shape.kind === 'loop') return (n) => [o, n * shape.stride];
    const offsets = this.table(shape.offsets);
    return (n) => [this.integer(`${o} + ${offsets}[${i} + ${n}]`), 0];
  }

  private runTable(shape: Sequence, data: Index, packed: Index, first: string, end: string): string {
    const [i, o, p, n, j] = this.variables('i', 'o', 'p', 'n', 'j');
    const starts = this.table(shape.starts);
    const memcpy = this.memcpy([o, 0], [p, 0], `${n} * ${this.unit}`);
    const words = `for (let ${j} = 0; ${j} < ${n}; ${j}++) ${this.word(this.unit, [`${o} + ${j}`, 0], [`${p} + ${j}`, 0])}`;
    return `
      for (let ${i} = ${first}, ${p} = ${this.index(packed)}; ${i} < ${end}; ${i}++) {
        const ${o} = ${this.integer(`${this.index(data)} + ${this.table(shape.offsets)}[${i}]`)};
        const ${n} = ${this.integer(`${starts}[${i} + 1] - ${starts}[${i}]`)};
        ${this.unit === 1 ? memcpy : `if (${n} >= ${MEMCPY_WORDS}) ${memcpy} else ${words}`}
        ${p} = ${this.integer(`${p} + ${n}`)};
      }`;
  }

  private run(size: number, data: Index, packed: Index): string {
    const { wordBytes } = this;
    if (size >= MEMCPY_WORDS * wordBytes) return this.memcpy(data, packed, `${size}`);
    const count = Math.floor(size / wordBytes);
    const word: Shape = { kind: 'run', size: wordBytes };
    if (size === wordBytes) return this.word(size, data, packed);
    let done = count * wordBytes;
    let code = this.whole({ kind: 'loop', size: done, count, stride: wordBytes, body: word }, data, packed);
    for (const bytes of [2, 1]) {
      if (size - done < bytes) continue;
      code += this.word(bytes, plus(data, done), plus(packed, done));
      done += bytes;
    }
    return code;
  }

  private word(bytes: number, data: Index, packed: Index): string {
    const [to, toAt, from, fromAt] = this.directed('d', this.index(data), 'k', this.index(packed));
    if (this.unit > 1) return `${to}[${toAt}] = ${from}[${fromAt}];`;
    return `${to}.setInt${bytes * 8}(${toAt}, ${from}.getInt${bytes * 8}(${fromAt}, true), true);`;
  }

  private memcpy(data: Index, packed: Index, bytes: string): string {
    const byteOf = (lanes: string, at: Index) =>
      this.index(at) + (this.unit > 1 ? ` * ${this.unit} - ${lanes}.skew` : '');
    return `copyRun(${this.directed('data', byteOf('data', data), 'packed', byteOf('packed', packed)).join(', ')}, ${bytes});`;
  }

  /** Puts the target before the source. */
  private directed(data: string, dataAt: string, packed: string, packedAt: string): string[] {
    return this.variant.packing ? [packed, packedAt, data, dataAt] : [data, dataAt, packed, packedAt];
  }

  private index([expression, bytes]: Index): string {
    return `(${expression} + ${bytes / this.unit})`;
  }

  private integer(expression: string): string {
    return this.variant.huge ? `(${expression})` : `(${expression} & ${LARGEST_INDEX})`;
  }

  private table(bytes: Float64Array): string {
    const units = bytes.map((value) => value / this.unit);
    return `table${this.tables.push(this.variant.huge ? units : new Int32Array(units)) - 1}`;
  }

  private variables(...names: string[]): string[] {
    const suffix = this.loops++;
    return names.map((name) => `${name}${suffix}`);
  }
}

function lines(count: number, line: (index: number) => string): string {
  return Array.from({ length: count }, (_, i) => line(i)).join('\n');
}
