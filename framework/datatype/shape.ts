/**
 * A datatype reduced to what a copy needs: where its bytes lie, in the order in which they are packed. A shape's first
 * packed byte lies at its origin, and its offsets and strides are bytes from there; they may be negative. Shapes are
 * shared, so a walk that ignores sizes can take exponential time. Only a whole datatype's shape can be empty.
 */
export type Shape = Run | Loop | Gather | Sequence;

/** Adjacent bytes. */
export interface Run {
  readonly kind: 'run';
  readonly size: number;
}

/** `body`, `count` times, `stride` apart. */
export interface Loop {
  readonly kind: 'loop';
  readonly size: number;
  readonly count: number;
  readonly stride: number;
  readonly body: Shape;
}

/** `body` at each of `offsets`, which are not evenly spaced. */
export interface Gather {
  readonly kind: 'gather';
  readonly size: number;
  readonly offsets: Float64Array;
  readonly body: Shape;
}

/** `parts[i]` lies at `offsets[i]`, and is packed from `starts[i]` up to `starts[i + 1]`. */
export interface Sequence {
  readonly kind: 'sequence';
  readonly size: number;
  readonly offsets: Float64Array;
  readonly starts: Float64Array;
  readonly parts: readonly Shape[];
}

export function run(size: number): Run {
  return { kind: 'run', size };
}

export function repeat(body: Shape, count: number, stride: number): Shape {
  const size = body.size * count;
  if (count === 1) return body;
  if (size === 0 || (body.kind === 'run' && stride === body.size)) return run(size);
  if (body.kind === 'loop' && stride === body.count * body.stride) {
    return repeat(body.body, body.count * count, body.stride);
  }
  return { kind: 'loop', size, count, stride, body };
}

/** The simplest shape for `parts[i]` at `offsets[i]`, with its origin at the first part. No part is empty. */
export function concatenate(parts: readonly Shape[], offsets: readonly number[]): Shape {
  if (parts.length === 0) return run(0);
  if (!allAlike(parts)) [parts, offsets] = mergeRuns(parts, offsets);
  const [body] = parts;
  const relative = Float64Array.from(offsets).map((offset) => offset - offsets[0]);
  if (allAlike(parts)) {
    const stride = relative[1] ?? 0;
    if (relative.every((offset, i) => offset === i * stride)) return repeat(body, parts.length, stride);
    return { kind: 'gather', size: body.size * parts.length, offsets: relative, body };
  }
  const starts = new Float64Array(parts.length + 1);
  parts.forEach((part, i) => (starts[i + 1] = starts[i] + part.size));
  return { kind: 'sequence', size: starts[parts.length], offsets: relative, starts, parts };
}

function allAlike(parts: readonly Shape[]): boolean {
  const [first] = parts;
  return parts.every(
    (part) => part === first || (part.kind === 'run' && first.kind === 'run' && part.size === first.size),
  );
}

function mergeRuns(parts: readonly Shape[], offsets: readonly number[]): [Shape[], number[]] {
  const merged: Shape[] = [];
  const mergedOffsets: number[] = [];
  parts.forEach((part, i) => {
    const last = merged.length - 1;
    if (part.kind === 'run' && merged[last]?.kind === 'run' && mergedOffsets[last] + merged[last].size === offsets[i]) {
      merged[last] = run(merged[last].size + part.size);
    } else {
      merged.push(part);
      mergedOffsets.push(offsets[i]);
    }
  });
  return [merged, mergedOffsets];
}
