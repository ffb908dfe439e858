import { param } from '../../../config';
import { defineComponent } from '../../../framework/contracts/define-component';
import type { Counter } from '../../../framework/counters';
import { startOf, type Composite } from '../../../framework/datatype/pieces';
import type { Lanes } from '../base/lanes';
import { Walker, WalkingKernel } from '../base/walker';
import { generateLoop, LARGEST_INDEX, unitFor, widestUnit, type PieceLoop, type Unit } from './loop-generator';

/** What is known of one shape in one direction. */
interface Plan {
  bytesInterpreted: number;
  /** Undefined until the shape is worth a loop, and null if it cannot have one. */
  unit: Unit | null | undefined;
  /** By unit; those for huge buffers come one place further on. */
  readonly loops: (PieceLoop | undefined)[];
}

/** Leaves the ragged ends of a range to the walker, and gives the whole pieces between them to a generated loop. */
class CompilingWalker extends Walker {
  private readonly plans = new WeakMap<Composite, Plan>();

  constructor(
    packing: boolean,
    private readonly threshold: number,
    private readonly generated: Counter,
  ) {
    super(packing);
  }

  protected override movePieces(
    shape: Composite,
    data: Lanes,
    origin: number,
    first: number,
    end: number,
    packed: Lanes,
    at: number,
  ): void {
    const plan = this.plans.get(shape) ?? this.newPlan(shape);
    if (plan.unit === undefined) {
      plan.bytesInterpreted += startOf(shape, end) - startOf(shape, first);
      if (plan.bytesInterpreted >= this.threshold) plan.unit = widestUnit(shape);
    }
    if (!plan.unit) return super.movePieces(shape, data, origin, first, end, packed, at);
    const unit = unitFor(plan.unit | (origin + data.skew) | (at + packed.skew));
    const huge = Math.max(data.length, packed.length, shape.size) > LARGEST_INDEX;
    const loop = (plan.loops[huge ? unit + 1 : unit] ??= this.generate(shape, unit, huge));
    loop(data, origin, first, end, packed, at);
  }

  private newPlan(shape: Composite): Plan {
    const plan = { bytesInterpreted: 0, unit: undefined, loops: new Array(10) };
    this.plans.set(shape, plan);
    return plan;
  }

  private generate(shape: Composite, unit: Unit, huge: boolean): PieceLoop {
    this.generated.value++;
    return generateLoop(shape, { packing: this.packing, unit, huge });
  }
}

export const compiledTyperep = defineComponent({
  framework: 'typerep',
  name: 'compiled',
  description: 'Generates an unrolled loop for each datatype',
  priority: 50,
  params: {
    threshold: param.size({
      default: '64k',
      level: 'tuner',
      help: 'A datatype is interpreted until this many bytes of it have moved, so that short-lived ones cost no compilation',
    }),
  },
  query() {
    try {
      new Function('');
      return { available: true };
    } catch {
      return { available: false, reason: 'this process forbids code generation from strings; use `interpreted`' };
    }
  },
  open({ params, counters }) {
    const generated = counters.counter('loops');
    const packer = new CompilingWalker(true, params.threshold, generated);
    const unpacker = new CompilingWalker(false, params.threshold, generated);
    return { prepare: (shape, extent) => new WalkingKernel(shape, extent, packer, unpacker) };
  },
});
