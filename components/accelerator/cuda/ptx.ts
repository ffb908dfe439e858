import type { Condition, IntegerOperation, KernelDefinition, KernelWriter, Value } from '../base/kernel-writer';

/** The driver compiles this for whichever GPU it has, from Maxwell on. */
const HEADER = ['.version 6.0', '.target sm_50', '.address_size 64'];

const SPELLINGS: Partial<Record<IntegerOperation, string>> = {
  mul: 'mul.lo.s64',
  and: 'and.b64',
  or: 'or.b64',
  xor: 'xor.b64',
};

const operand = (value: Value) =>
  typeof value === 'string' ? value : `0x${BigInt.asUintN(64, BigInt(value)).toString(16)}`;

/** Each value gets a register of its own, and the driver's compiler allocates the real ones. */
class PtxWriter implements KernelWriter {
  readonly lines: string[] = [];
  registers = 0;
  private labels = 0;

  argument(index: number, isPointer: boolean): Value {
    const value = this.define('ld.param.u64', `[argument${index}]`);
    return isPointer ? this.define('cvta.to.global.u64', value) : value;
  }

  threadIndex(): Value {
    const [block, blockSize, thread] = ['%ctaid.x', '%ntid.x', '%tid.x'].map((special) => {
      this.emit('mov.u32', '%w0', special);
      return this.define('cvt.u64.u32', '%w0');
    });
    return this.define('mad.lo.s64', block, blockSize, thread);
  }

  variable(initial: Value): string {
    return this.define('mov.b64', initial);
  }

  assign(variable: string, value: Value): void {
    this.emit('mov.b64', variable, value);
  }

  compute(left: Value, operation: IntegerOperation, right: Value): Value {
    return this.define(SPELLINGS[operation] ?? `${operation}.s64`, left, right);
  }

  computeFloat(left: Value, operation: 'add' | 'mul', right: Value, bytes: number): Value {
    if (bytes === 8) return this.define(`${operation}.rn.f64`, left, right);
    this.emit('cvt.u32.u64', '%w0', left);
    this.emit('cvt.u32.u64', '%w1', right);
    this.emit(`${operation}.rn.f32`, '%w0', '%w0', '%w1');
    return this.define('cvt.u64.u32', '%w0');
  }

  /** A load into a wider register extends the value, and a store from one truncates it. */
  load(address: Value, bytes: number, signed = false): Value {
    return this.define(`ld.global.${signed ? 's' : 'u'}${8 * bytes}`, `[${address}]`);
  }

  store(address: Value, bytes: number, value: Value): void {
    this.emit(`st.global.u${8 * bytes}`, `[${address}]`, value);
  }

  if(condition: Condition, body: () => void, otherwise?: () => void): void {
    const [other, end] = [this.label(), this.label()];
    this.branchUnless(condition, other);
    body();
    this.emit('bra', end);
    this.lines.push(`${other}:`);
    otherwise?.();
    this.lines.push(`${end}:`);
  }

  while(condition: Condition, body: () => void): void {
    const [start, end] = [this.label(), this.label()];
    this.lines.push(`${start}:`);
    this.branchUnless(condition, end);
    body();
    this.emit('bra', start);
    this.lines.push(`${end}:`);
  }

  private branchUnless([left, comparison, right]: Condition, label: string): void {
    this.emit(`setp.${comparison}.s64`, '%p', left, right);
    this.emit('@!%p bra', label);
  }

  private label(): string {
    return `L${this.labels++}`;
  }

  private define(instruction: string, ...sources: Value[]): string {
    const register = `%r${this.registers++}`;
    this.emit(instruction, register, ...sources);
    return register;
  }

  private emit(instruction: string, ...operands: Value[]): void {
    this.lines.push(`  ${instruction} ${operands.map(operand).join(', ')};`);
  }
}

export function ptxOf(kernel: KernelDefinition): string {
  const writer = new PtxWriter();
  const args = Array.from({ length: kernel.pointers + kernel.integers }, (_, i) =>
    writer.argument(i, i < kernel.pointers),
  );
  kernel.write(writer, args);
  return [
    ...HEADER,
    `.visible .entry ${kernel.name}(${args.map((_, i) => `.param .u64 argument${i}`).join(', ')}) {`,
    '  .reg .pred %p;',
    '  .reg .b32 %w<2>;',
    `  .reg .b64 %r<${writer.registers}>;`,
    ...writer.lines,
    '  ret;',
    '}\n',
  ].join('\n');
}
