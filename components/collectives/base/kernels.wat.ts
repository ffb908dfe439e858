// The build assembles this into kernels.wasm.js.
import { vectorInstructions, type VectorInstruction } from './vector-instructions';

const LANE_BYTES = 16;
const UNROLLED = 4;

/** Every NaN becomes the one that JavaScript stores, as in the plain kernels. */
function withOneNaN(value: string, lanes: string): string {
  if (!lanes.startsWith('f')) return value;
  return `(v128.bitselect
    (local.tee $value ${value})
    (v128.const ${lanes} ${'nan '.repeat(Number(lanes.at(-1)))})
    (${lanes}.eq (local.get $value) (local.get $value)))`;
}

/** Combines `count` vectors at a turn, while at least `least` bytes are left. */
function loop(instruction: string, count: number, least: number): string {
  const load = (operand: string, offset: number) => `(v128.load offset=${offset} (local.get ${operand}))`;
  const advance = (local: string, by: number) =>
    `(local.set ${local} (i32.add (local.get ${local}) (i32.const ${by})))`;
  const stores = Array.from({ length: count }, (_, index) => {
    const offset = index * LANE_BYTES;
    const value = `(${instruction} ${load('$left', offset)} ${load('$right', offset)})`;
    return `(v128.store offset=${offset} (local.get $target) ${withOneNaN(value, instruction.split('.')[0])})`;
  });
  return `(block $done (loop $turn
    (br_if $done (i32.lt_s (local.get $length) (i32.const ${least})))
    ${stores.join('\n')}
    ${['$target', '$left', '$right'].map((local) => advance(local, count * LANE_BYTES)).join('\n')}
    ${advance('$length', -count * LANE_BYTES)}
    (br $turn)))`;
}

const kernelOf = ({ element, op, instruction }: VectorInstruction) => `
  (func $${op}${element} (param $target i32) (param $left i32) (param $right i32) (param $length i32) (local $value v128)
    ${loop(instruction, UNROLLED, UNROLLED * LANE_BYTES)}
    ${loop(instruction, 1, 1)})`;

const instructions = vectorInstructions();

export default `(module
  (import "unit" "memory" (memory 1))
  (table (export "kernels") funcref (elem ${instructions.map(({ op, element }) => `$${op}${element}`).join(' ')}))
  ${instructions.map(kernelOf).join('')})`;
