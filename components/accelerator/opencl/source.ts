import type { Condition, IntegerOperation, KernelDefinition, KernelWriter, Value } from '../base/kernel-writer';

const SYMBOLS = { add: '+', sub: '-', mul: '*', and: '&', or: '|', xor: '^', eq: '==', lt: '<', gt: '>', ge: '>=' };
const INTEGERS: Record<number, string> = { 1: 'char', 2: 'short', 4: 'int', 8: 'long' };

const operand = (value: Value) =>
  typeof value === 'string' ? value : `(long)0x${BigInt.asUintN(64, BigInt(value)).toString(16)}UL`;

const test = ([left, comparison, right]: Condition) => `${operand(left)} ${SYMBOLS[comparison]} ${operand(right)}`;

class OpenClWriter implements KernelWriter {
  readonly lines: string[] = [];
  private variables = 0;

  threadIndex(): Value {
    return this.variable('get_global_id(0)');
  }

  variable(initial: Value): string {
    const name = `v${this.variables++}`;
    this.lines.push(`long ${name} = ${operand(initial)};`);
    return name;
  }

  assign(variable: string, value: Value): void {
    this.lines.push(`${variable} = ${operand(value)};`);
  }

  compute(left: Value, operation: IntegerOperation, right: Value): Value {
    const [x, y] = [operand(left), operand(right)];
    if (operation === 'min' || operation === 'max') return this.variable(`${operation}(${x}, ${y})`);
    if (operation === 'div') return this.variable(`${x} / ${y}`);
    // Only unsigned arithmetic is defined to wrap.
    return this.variable(`as_long((ulong)${x} ${SYMBOLS[operation]} (ulong)${y})`);
  }

  computeFloat(left: Value, operation: 'add' | 'mul', right: Value, bytes: number): Value {
    const [float, bits] = [bytes === 4 ? 'float' : 'double', `u${INTEGERS[bytes]}`];
    const [x, y] = [left, right].map((value) => `as_${float}((${bits})${operand(value)})`);
    return this.variable(`as_${INTEGERS[bytes]}(${x} ${SYMBOLS[operation]} ${y})`);
  }

  load(address: Value, bytes: number, signed = false): Value {
    return this.variable(`*(global ${signed ? '' : 'u'}${INTEGERS[bytes]} *)${address}`);
  }

  store(address: Value, bytes: number, value: Value): void {
    this.lines.push(`*(global u${INTEGERS[bytes]} *)${address} = ${operand(value)};`);
  }

  if(condition: Condition, body: () => void, otherwise?: () => void): void {
    this.block(`if (${test(condition)})`, body);
    if (otherwise) this.block('else', otherwise);
  }

  while(condition: Condition, body: () => void): void {
    this.block(`while (${test(condition)})`, body);
  }

  private block(head: string, body: () => void): void {
    this.lines.push(`${head} {`);
    body();
    this.lines.push('}');
  }
}

export function sourceOf(kernel: KernelDefinition): string {
  const writer = new OpenClWriter();
  const parameters = Array.from({ length: kernel.pointers + kernel.integers }, (_, i) =>
    i < kernel.pointers ? `global uchar *argument${i}` : `long argument${i}`,
  );
  kernel.write(
    writer,
    parameters.map((_, i) => writer.variable(`(long)argument${i}`)),
  );
  return [`kernel void ${kernel.name}(${parameters.join(', ')}) {`, ...writer.lines, '}\n'].join('\n');
}
