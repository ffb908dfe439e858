/** A signed 64-bit integer in a kernel: a name in the target language, or a constant. Addresses are such integers too. */
export type Value = string | number | bigint;

/** They wrap. The names are PTX's. */
export type IntegerOperation = 'add' | 'sub' | 'mul' | 'div' | 'min' | 'max' | 'and' | 'or' | 'xor';
type Comparison = 'eq' | 'lt' | 'gt' | 'ge';
export type Condition = readonly [left: Value, Comparison, right: Value];

/**
 * Writes one kernel in a device's language. Kernels are described once, in these few steps, so the logic that OpenCL
 * runs in the tests is the logic that CUDA is given.
 */
export interface KernelWriter {
  /** Counts from 0. There may be more threads than a launch asks for. */
  threadIndex(): Value;
  variable(initial: Value): string;
  assign(variable: string, value: Value): void;
  compute(left: Value, operation: IntegerOperation, right: Value): Value;
  /** Takes and gives the bits of floats of that many bytes. It rounds to nearest, and keeps subnormal numbers. */
  computeFloat(left: Value, operation: 'add' | 'mul', right: Value, bytes: number): Value;
  /** The address is a multiple of `bytes`, which is 1, 2, 4 or 8. */
  load(address: Value, bytes: number, signed?: boolean): Value;
  store(address: Value, bytes: number, value: Value): void;
  if(condition: Condition, body: () => void, otherwise?: () => void): void;
  while(condition: Condition, body: () => void): void;
}

/** Its arguments are device pointers and then integers, 64 bits each. */
export interface KernelDefinition {
  readonly name: string;
  readonly pointers: number;
  readonly integers: number;
  write(writer: KernelWriter, args: readonly Value[]): void;
}

/** Queues a kernel behind the device's copies. */
export type Launch = (threads: number, args: readonly number[]) => void;
