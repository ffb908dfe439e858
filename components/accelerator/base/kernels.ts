import type {
  Device,
  DeviceKernels,
  DriverAllocation,
  LayoutCopy,
  Reduction,
} from '../../../framework/contracts/accelerator';
import type { Shape } from '../../../framework/datatype';
import { ELEMENT_SIZES } from '../../../framework/datatype/datatype';
import { addressOf } from '../../../framework/platform/block';
import type { KernelDefinition, Launch } from './kernel-writer';
import { LAYOUT_KERNEL, tableOf, widestWordOf, type LayoutTable } from './layout-kernel';
import { OPERATORS, reductionKernel } from './reduction-kernel';

const MAX_TABLES = 64;

interface UploadedTable extends LayoutTable {
  readonly shape: Shape;
  readonly extent: number;
  readonly memory: DriverAllocation;
}

/** The kernels of any device that can compile a `KernelDefinition`. Each is compiled on first use. */
export abstract class GeneratedKernels implements DeviceKernels {
  private layout: Launch | undefined;
  private readonly reductions = new Map<string, Launch>();
  /** The most recently used is last. */
  private readonly tables: UploadedTable[] = [];

  constructor(protected readonly device: Device) {}

  protected abstract compile(kernel: KernelDefinition): Launch;

  copyLayout({ packing, shape, extent, origin, position, packed, length }: LayoutCopy): void {
    this.layout ??= this.compile(LAYOUT_KERNEL);
    const table = this.tableFor(shape, extent);
    const width = widestWordOf(table.width, origin, position, packed, length);
    const count = length / width;
    this.layout(count, [table.memory.address, origin, packed, position, count, width, Number(packing)]);
  }

  reduce({ operator, element, target, left, right, length }: Reduction): void {
    if (!this.reductions.has(element)) this.reductions.set(element, this.compile(reductionKernel(element)));
    const count = length / ELEMENT_SIZES[element];
    this.reductions.get(element)!(count, [target, left, right, count, OPERATORS.indexOf(operator)]);
  }

  close(): void {
    for (const { memory } of this.tables.splice(0)) this.device.free(memory);
  }

  private tableFor(shape: Shape, extent: number): UploadedTable {
    const { tables } = this;
    const index = tables.findLastIndex((table) => table.shape === shape && table.extent === extent);
    const table = index < 0 ? this.upload(shape, extent) : tables.splice(index, 1)[0];
    if (tables.push(table) > MAX_TABLES) this.device.free(tables.shift()!.memory);
    return table;
  }

  private upload(shape: Shape, extent: number): UploadedTable {
    const { device } = this;
    const { words, width } = tableOf(shape, extent);
    const memory = device.allocate(words.byteLength, false);
    try {
      device.copy('h2d', memory.address, addressOf(words), words.byteLength);
      device.synchronize();
    } catch (error) {
      device.free(memory);
      throw error;
    }
    return { shape, extent, words, width, memory };
  }
}
