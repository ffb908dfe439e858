import type { Shape } from '../../../framework/datatype';
import type { Composite } from '../../../framework/datatype/pieces';
import type { KernelDefinition, KernelWriter, Value } from './kernel-writer';

/*
 * One kernel packs and unpacks every layout, so no datatype waits for a compiler. Each thread takes one word of the
 * packed stream, and finds its place by descending a table of the shape. The table is made of 64-bit integers:
 *
 *   LOOP      size of the body  stride  body
 *   GATHER    size of the body  -       body  offset, offset, ...
 *   SEQUENCE  number of parts   -       -     (start, offset, part), ...
 *
 * A body or part is the byte at which its node starts in the table, or RUN.
 */
const [LOOP, GATHER, SEQUENCE] = [0, 1, 2];
const [KIND, SIZE, STRIDE, BODY, LIST] = [0, 8, 16, 24, 32];
const [PART_START, PART_OFFSET, PART_NODE, PART_BYTES] = [0, 8, 16, 24];
const RUN = -1;
const WORD = 8;

export interface LayoutTable {
  readonly words: BigInt64Array;
  /** The widest word that divides every size, stride and offset. */
  readonly width: number;
}

export function widestWordOf(...numbers: number[]): number {
  const bits = numbers.reduce((all, number) => all | (number % WORD), WORD);
  return bits & -bits;
}

/** For a row of items of `shape`, `extent` bytes apart. A shape that is shared is listed once. */
export function tableOf(shape: Shape, extent: number): LayoutTable {
  const words = [LOOP, shape.size, extent, RUN];
  const nodes = new Map<Shape, number>();
  let width = widestWordOf(extent);

  function nodeOf(shape: Shape): number {
    if (shape.kind === 'run') {
      width = widestWordOf(width, shape.size);
      return RUN;
    }
    if (!nodes.has(shape)) {
      const fields = fieldsOf(shape);
      nodes.set(shape, words.length * WORD);
      for (const field of fields) words.push(field);
      for (const step of shape.kind === 'loop' ? [shape.stride] : shape.offsets) width = widestWordOf(width, step);
    }
    return nodes.get(shape)!;
  }

  function fieldsOf(shape: Composite): number[] {
    if (shape.kind === 'loop') return [LOOP, shape.body.size, shape.stride, nodeOf(shape.body)];
    if (shape.kind === 'gather') return [GATHER, shape.body.size, 0, nodeOf(shape.body), ...shape.offsets];
    const parts = shape.parts.flatMap((part, i) => [shape.starts[i], shape.offsets[i], nodeOf(part)]);
    return [SEQUENCE, shape.parts.length, 0, 0, ...parts];
  }

  words[BODY / WORD] = nodeOf(shape);
  return { words: BigInt64Array.from(words, BigInt), width };
}

/** Moves `count` words of `width` bytes, from byte `position` of the packed stream on. */
export const LAYOUT_KERNEL: KernelDefinition = {
  name: 'copy_layout',
  pointers: 3,
  integers: 4,
  write(k, [table, origin, packed, position, count, width, packing]) {
    const index = k.threadIndex();
    k.if([index, 'lt', count], () => {
      const done = k.compute(index, 'mul', width);
      const inPacked = k.compute(packed, 'add', done);
      const inData = locate(k, table, origin, k.compute(position, 'add', done));
      for (const bytes of [1, 2, 4, 8]) {
        const move = (to: Value, from: Value) => () => k.store(to, bytes, k.load(from, bytes));
        k.if([width, 'eq', bytes], () => k.if([packing, 'eq', 1], move(inPacked, inData), move(inData, inPacked)));
      }
    });
  },
};

/** The address of a byte of the packed stream. */
function locate(k: KernelWriter, table: Value, origin: Value, position: Value): Value {
  const [node, address, rest] = [k.variable(0), k.variable(origin), k.variable(position)];
  const field = (record: Value, offset: number) => k.load(k.compute(record, 'add', offset), WORD);
  const advance = (offset: Value) => k.assign(address, k.compute(address, 'add', offset));

  k.while([node, 'gt', RUN], () => {
    const header = k.compute(table, 'add', node);
    const [kind, size] = [field(header, KIND), field(header, SIZE)];
    const listed = (index: Value, bytes: number) => k.compute(header, 'add', k.compute(index, 'mul', bytes));

    const enterPart = () => {
      const [low, high] = [k.variable(0), k.variable(k.compute(size, 'sub', 1))];
      k.while([low, 'lt', high], () => {
        const middle = k.compute(high, 'sub', k.compute(k.compute(high, 'sub', low), 'div', 2));
        k.if(
          [rest, 'ge', field(listed(middle, PART_BYTES), LIST + PART_START)],
          () => k.assign(low, middle),
          () => k.assign(high, k.compute(middle, 'sub', 1)),
        );
      });
      const part = listed(low, PART_BYTES);
      k.assign(rest, k.compute(rest, 'sub', field(part, LIST + PART_START)));
      advance(field(part, LIST + PART_OFFSET));
      k.assign(node, field(part, LIST + PART_NODE));
    };

    const enterBody = () => {
      const repeat = k.compute(rest, 'div', size);
      k.assign(rest, k.compute(rest, 'sub', k.compute(repeat, 'mul', size)));
      k.if(
        [kind, 'eq', LOOP],
        () => advance(k.compute(repeat, 'mul', field(header, STRIDE))),
        () => advance(field(listed(repeat, WORD), LIST)),
      );
      k.assign(node, field(header, BODY));
    };

    k.if([kind, 'eq', SEQUENCE], enterPart, enterBody);
  });
  return k.compute(address, 'add', rest);
}
