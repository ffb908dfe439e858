import { checkInteger, invalidArgument } from '../arguments';
import type { CollectiveKind, Collectives, Operands, ReductionKind } from '../contracts/collectives';
import type { Data, Payload } from '../contracts/memory';
import type { DeviceData } from '../contracts/typerep';
import { withExplicitType, type Datatype, type Layout } from '../datatype';
import { RankwireError } from '../errors';
import { HostPayload } from '../memory/host-payload';
import type { Memory } from '../memory/memory';
import { PartsPayload, type Part } from '../memory/parts-payload';
import { arrayTypeOf, elementNameOf, intoLayoutOf, type AnyCollectiveOptions } from './collective-arguments';

/** What the checks need of a communicator. */
export interface OperandSource {
  readonly rank: number;
  readonly size: number;
  readonly memory: Memory;
  readonly collectives: Collectives;
  payloadOf(name: string, data: Data, layout: Layout): Payload;
  checkRoot(root: unknown): number;
}

/** Checks the arguments of a collective, and turns them into its operands. */
export class OperandChecks {
  constructor(private readonly source: OperandSource) {}

  operandsOf(kind: Exclude<CollectiveKind, 'barrier'>, data: Data, options: AnyCollectiveOptions): Operands {
    if (kind === 'broadcast') return this.broadcast(data, options);
    if (kind === 'gather' || kind === 'allgather') return this.gather(kind === 'gather', data, options);
    if (kind === 'scatter') return this.scatter(data, options);
    return kind === 'alltoall' ? this.alltoall(data, options) : this.reduction(kind, data, options);
  }

  private broadcast(data: Data, options: AnyCollectiveOptions): Operands {
    const root = this.source.checkRoot(options.root);
    const payload = this.source.payloadOf('data', data, options);
    return root === this.source.rank ? { input: payload, output: null, root } : { input: null, output: payload, root };
  }

  private reduction(kind: ReductionKind, data: Data, options: AnyCollectiveOptions): Operands {
    const { source } = this;
    const { rank, size } = source;
    const { into, type, op, recordLength, counts } = options;
    const root = kind === 'reduce' ? source.checkRoot(options.root) : 0;
    const input = source.payloadOf('data', data, options);
    const element = elementNameOf(data, type);
    const reducer = source.collectives.reducerOf(op!, element, recordLength);
    const { elementSize } = reducer;
    if (input.size % elementSize !== 0 && options.base !== undefined && recordLength === undefined)
      throw invalidArgument('base', 'at the start of an element', options.base);
    this.checkMultiple(input, elementSize, 'a whole number of the pairs or records that `op` takes');

    let sizes: number[] | undefined;
    let intoLayout = withExplicitType(options, data);
    let resultSize = input.size;
    if (kind === 'reduceScatter') {
      sizes = counts === undefined ? undefined : this.bytesOfEach('counts', counts, itemSizeOf(data, type));
      if (sizes?.some((bytes) => bytes % elementSize !== 0))
        throw invalidArgument('counts', 'of whole records', counts);
      if (sizes) checkSize('data', input, totalOf(sizes), 'the sum of `counts`');
      else this.checkMultiple(input, size * elementSize, 'an equal block for each rank');
      intoLayout = intoLayoutOf(options);
      resultSize = sizes?.[rank] ?? input.size / size;
    }
    if (kind === 'reduce' ? rank !== root : kind === 'exscan' && rank === 0)
      return { input, output: null, root, reducer };
    if (into === undefined && kind !== 'reduceScatter') return { input, output: input, root, reducer };
    const output = this.front('into', source.payloadOf('into', into!, intoLayout), resultSize, 'the result');
    if (type === undefined && (arrayTypeOf(into!) ?? element) !== element)
      throw invalidArgument('into', `a ${element}, like \`data\``, into);
    return { input, output, root, reducer, sizes };
  }

  private gather(isRooted: boolean, data: Data, options: AnyCollectiveOptions): Operands {
    const { source } = this;
    const root = isRooted ? source.checkRoot(options.root) : 0;
    const input = source.payloadOf('data', data, options);
    const itemSize = itemSizeOf(data, options.type);
    const sizes = options.counts === undefined ? undefined : this.bytesOfEach('counts', options.counts, itemSize);
    if (sizes) checkSize('data', input, sizes[source.rank], 'what `counts` gives this rank');
    if (isRooted && root !== source.rank) return { input, output: null, root };
    const all = source.payloadOf('into', options.into!, intoLayoutOf(options));
    const output = this.blocksOf('into', all, sizes ?? input.size, 'displacements', options, itemSize);
    return { input, output, root, sizes };
  }

  private scatter(data: Data, options: AnyCollectiveOptions): Operands {
    const { source } = this;
    const root = source.checkRoot(options.root);
    const layout = intoLayoutOf(options);
    const into = source.payloadOf('into', options.into!, layout);
    const itemSize = itemSizeOf(options.into, layout.type);
    const sizes = options.counts === undefined ? undefined : this.bytesOfEach('counts', options.counts, itemSize);
    const output = this.front('into', into, sizes?.[source.rank] ?? into.size, 'what `counts` gives this rank');
    if (root !== source.rank) return { input: null, output, root };
    const all = source.payloadOf('data', data, options);
    const input = this.blocksOf('data', all, sizes ?? output.size, 'displacements', options, itemSize);
    return { input, output, root, sizes };
  }

  private alltoall(data: Data, options: AnyCollectiveOptions): Operands {
    const { source } = this;
    const { rank, size } = source;
    const { into, counts, intoCounts, type } = options;
    const [outgoing, layout] = [source.payloadOf('data', data, options), intoLayoutOf(options)];
    const incoming = source.payloadOf('into', into!, layout);
    const [itemSize, intoItemSize] = [itemSizeOf(data, type), itemSizeOf(into, layout.type)];
    const isEven = counts === undefined && intoCounts === undefined;
    const sizes = isEven ? undefined : this.bytesOfEach('counts', counts, itemSize);
    const intoSizes = isEven ? undefined : this.bytesOfEach('intoCounts', intoCounts, intoItemSize);
    if (isEven)
      this.checkMultiple(outgoing, size * (type === undefined ? itemSize : 1), 'an equal block for each rank');
    const block = outgoing.size / size;
    const input = this.blocksOf('data', outgoing, sizes ?? block, 'displacements', options, itemSize);
    const output = this.blocksOf('into', incoming, intoSizes ?? block, 'intoDisplacements', options, intoItemSize);
    if (sizes?.[rank] !== intoSizes?.[rank])
      throw invalidArgument('intoCounts', `in agreement with \`counts\` on rank ${rank}'s own block`, intoCounts);
    return { input, output, sizes, intoSizes };
  }

  /** A block for each rank, of the given sizes or all of one size: end to end, or where the option `placement` puts them. */
  private blocksOf(
    name: 'data' | 'into',
    all: Payload,
    sizes: readonly number[] | number,
    placement: 'displacements' | 'intoDisplacements',
    { [placement]: displacements }: AnyCollectiveOptions,
    itemSize: number,
  ): Payload {
    const isEven = typeof sizes === 'number';
    if (displacements === undefined) {
      const [total, why] = isEven
        ? [sizes * this.source.size, 'a block for each rank']
        : [totalOf(sizes), 'every count'];
      return name === 'into' ? this.front(name, all, total, why) : checkSize(name, all, total, why);
    }
    if (isEven) throw invalidArgument(placement, 'given together with counts', displacements);
    const parts = this.bytesOfEach(placement, displacements, itemSize).map((start, rank) => ({
      start,
      length: sizes[rank],
    }));
    let end = 0;
    for (const { start, length } of parts.filter(({ length }) => length > 0).sort((a, b) => a.start - b.start)) {
      if (start < end && name === 'into')
        throw invalidArgument(placement, 'of blocks that do not overlap', displacements);
      end = Math.max(end, start + length);
    }
    if (end > all.size) throw wrongSize(name, all, end, `the blocks that \`${placement}\` places`);
    return this.partsOf(all, parts);
  }

  /** The first `bytes` of a buffer that may be longer. */
  private front(name: string, payload: Payload, bytes: number, why: string): Payload {
    if (payload.size < bytes) throw wrongSize(name, payload, bytes, why);
    if (payload.size === bytes) return payload;
    if (payload.bytes !== null) return new HostPayload(this.source.memory, payload.bytes, payload.offset, bytes);
    return this.partsOf(payload, [{ start: 0, length: bytes }]);
  }

  /** Parts that follow each other in contiguous memory need no temporary copy. */
  private partsOf(whole: Payload, parts: readonly Part[]): Payload {
    const joined = new PartsPayload(whole, parts);
    const isOnePiece = parts.every(({ start }, i) => i === 0 || start === parts[i - 1].start + parts[i - 1].length);
    if (!isOnePiece || joined.size === 0) return joined;
    const device = whole.device as DeviceData | undefined;
    if (device && device.address !== null) return device.slice(parts[0].start, joined.size);
    if (whole.bytes === null) return joined;
    return new HostPayload(this.source.memory, whole.bytes, whole.offset + parts[0].start, joined.size);
  }

  /** Turns a number of items for each rank into bytes. */
  private bytesOfEach(name: string, list: unknown, itemSize: number): number[] {
    const { size } = this.source;
    if (!(Array.isArray(list) || ArrayBuffer.isView(list)) || (list as unknown[]).length !== size)
      throw invalidArgument(name, `a list of ${size} numbers`, list);
    const sizes = [];
    for (let rank = 0; rank < size; rank++) {
      const items = (list as number[])[rank];
      sizes.push(
        itemSize * (Number.isSafeInteger(items) && items >= 0 ? items : checkInteger(`${name}[${rank}]`, items)),
      );
    }
    return sizes;
  }

  private checkMultiple(data: Payload, unit: number, why: string): void {
    checkSize('data', data, Math.ceil(data.size / unit) * unit, why);
  }
}

/** An item is one of `type`, or else an element of `data`. */
function itemSizeOf(data: unknown, type: Datatype | undefined): number {
  return type?.size ?? (data as Partial<Uint8Array>).BYTES_PER_ELEMENT ?? 1;
}

function totalOf(sizes: readonly number[]): number {
  return sizes.reduce((sum, size) => sum + size);
}

function checkSize(name: string, payload: Payload, expected: number, why: string): Payload {
  if (payload.size === expected) return payload;
  throw wrongSize(name, payload, expected, why);
}

function wrongSize(name: string, { size }: Payload, expected: number, why: string): RankwireError {
  return new RankwireError('INVALID_ARGUMENT', `\`${name}\` has ${size} bytes, but needs ${expected} for ${why}`);
}
