import type { Reducer } from '../../../framework/contracts/collectives';
import type { Payload } from '../../../framework/contracts/memory';
import type { DeviceData, DevicePayload, DeviceReducer } from '../../../framework/contracts/typerep';
import type { ElementKind } from '../../../framework/datatype';

const OPERATORS = ['sum', 'product', 'min', 'max', 'and', 'or', 'xor'] as const;

/** A call's buffers, where one device can do all of its work. */
export interface DeviceOperands {
  readonly input: DevicePayload | null;
  readonly output: DevicePayload | null;
  /** Either of the two. */
  readonly device: DeviceData;
  readonly reducer: DeviceReducer | null;
  /** Whether it needs a temporary copy, being strided, misaligned for a kernel, or in the way. */
  readonly stagesInput: boolean;
  readonly stagesOutput: boolean;
}

/** Null if the call has to go through the host. */
export function deviceOperandsOf(
  from: Payload | null,
  into: Payload | null,
  op: Reducer | null,
): DeviceOperands | null {
  if ((from && !from.device) || (into && !into.device)) return null;
  const [input, output] = [from, into] as (DevicePayload | null)[];
  const { device } = (input ?? output)!;
  if (output && output.device.allocation.device !== device.allocation.device) return null;
  if (input?.device.canCopyOnDevice(true) === false || output?.device.canCopyOnDevice(false) === false) return null;
  const reducer = op && deviceReducerOf(op);
  if (op && !(reducer && device.canReduce(reducer))) return null;
  const isAwkward = ({ device: { address } }: DevicePayload) =>
    address === null || address % (op?.elementSize ?? 1) > 0;
  const stagesOutput = output !== null && isAwkward(output);
  const stagesInput = input !== null && (isAwkward(input) || (!stagesOutput && clobbers(output, input, op !== null)));
  return { input, output, device, reducer, stagesInput, stagesOutput };
}

function deviceReducerOf(reducer: Reducer): DeviceReducer | null {
  const operator = OPERATORS.find((name) => name === reducer.op);
  const element = reducer.element.replace(/^Big|Array$/g, '').toLowerCase() as ElementKind;
  return operator ? { operator, element, combine: reducer.combine.bind(reducer) } : null;
}

/** Whether writing `output` could change input that is yet to be read. Reductions work exactly in place. */
function clobbers(output: DevicePayload | null, input: DevicePayload, reduces: boolean): boolean {
  if (output === null) return false;
  const distance = output.device.address! - input.device.address!;
  return distance < input.size && -distance < output.size && !(reduces && distance === 0);
}
