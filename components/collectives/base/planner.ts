import {
  INPUT,
  OUTPUT,
  span,
  type Algorithm,
  type CollectiveCall,
  type CollectiveGroup,
  type CollectivesModule,
  type CollectivesOffer,
} from '../../../framework/contracts/algorithms';
import {
  COLLECTIVE_KINDS,
  type AlgorithmReport,
  type CollectiveKind,
  type Operands,
  type Reducer,
} from '../../../framework/contracts/collectives';
import { asRankwireError, RankwireError } from '../../../framework/errors';
import { BYTE } from '../../../framework/memory/elements';
import { evenBlocks, sizedBlocks } from './blocks';
import { NOTHING, StepList, WHOLE } from './schedule';
import { signatureOf } from './signature';

export interface OpenComponent {
  readonly name: string;
  readonly module: CollectivesModule;
  /** A hash of its name and parameters. */
  readonly configuration: number;
}

export interface Call extends CollectiveCall, Pick<Operands, 'sizes' | 'intoSizes'> {
  /** The tag of all its messages: a hash of what the ranks must agree on. */
  readonly signature: number;
  /** The signature of the call that this one is a step of, or 0. */
  readonly parent: number;
  plan: Plan | null;
}

export interface Plan {
  readonly schedule: StepList;
  readonly isSetUp: boolean;
  readonly generation: number;
}

type Shape = Pick<Operands, 'root' | 'sizes' | 'intoSizes'> & { readonly reducer?: Reducer | null };

/** The index of the collective at which a group becomes established. */
export const ESTABLISHED_AT = 32;
/** A loop seldom makes calls of more shapes than this. */
const CACHED_CALLS = 16;

/** Chooses the component and the algorithm for each call of one group. */
export class Planner {
  onReconsider: (() => void) | null = null;
  private generation = 0;
  private readonly offers: { readonly name: string; readonly offer: CollectivesOffer }[] = [];
  /** In every signature, so that ranks which would choose differently cannot match. */
  private configuration = 0;
  private readonly cached: Call[] = [];

  /** `components` come highest priority first. */
  constructor(
    private readonly group: CollectiveGroup & { isEstablished: boolean },
    components: readonly OpenComponent[],
  ) {
    for (const { name, module, configuration } of components) {
      try {
        const offer = module.offer(group);
        if (!offer) continue;
        this.offers.push({ name, offer });
        this.configuration = signatureOf(this.configuration, configuration);
      } catch (thrown) {
        throw asRankwireError(thrown, 'COMPONENT_FAILED', `collectives ${name} could not make its offer`);
      }
    }
  }

  callOf(kind: CollectiveKind, bytes: number, shape: Shape, parent = 0): Call {
    const { root = 0, reducer = null, sizes, intoSizes } = shape;
    const { cached } = this;
    for (let slot = 0; slot < cached.length; slot++) {
      const call = cached[slot];
      const isSameData = call.bytes === bytes && call.reducer === reducer;
      if (call.kind !== kind || !isSameData || call.root !== root || call.parent !== parent) continue;
      if (areEqual(call.sizes, sizes) && areEqual(call.intoSizes, intoSizes)) return call;
    }
    if (cached.unshift(this.describe(kind, bytes, shape, parent)) > CACHED_CALLS) cached.pop();
    return cached[0];
  }

  establish(): void {
    this.group.isEstablished = true;
    this.reconsider();
  }

  /** The components' answers may have changed. */
  reconsider(): void {
    this.generation++;
    this.onReconsider?.();
  }

  /** Asked when the call's turn has come, since an earlier one may change the answer. */
  planOf(call: Call): Plan {
    if (call.plan?.generation === this.generation) return call.plan;
    const { algorithm } = this.select(call);
    const schedule = new StepList(this.group.rank, this.group.size);
    const [input, output] = [span(INPUT, 0, WHOLE), span(OUTPUT, 0, WHOLE)];
    if ('schedule' in algorithm) algorithm.schedule(schedule, call);
    else if ('script' in algorithm) schedule.perform({ script: algorithm.script }, input, output);
    else if ('direct' in algorithm) schedule.perform({ direct: algorithm.direct(BYTE) }, input, output);
    else schedule.perform({ script: algorithm.setUp }, NOTHING, NOTHING);
    call.plan = { schedule, isSetUp: 'setUp' in algorithm, generation: this.generation };
    return call.plan;
  }

  /** For a call that its direct algorithm has declined. */
  scheduleOf(call: Call): StepList {
    const schedule = new StepList(this.group.rank, this.group.size);
    const algorithms = this.offers.map(({ offer }) => offer.select(call));
    algorithms.find((algorithm) => algorithm !== null && 'schedule' in algorithm)!.schedule(schedule, call);
    return schedule;
  }

  select(call: CollectiveCall): { component: string; algorithm: Algorithm } {
    for (const { name, offer } of this.offers) {
      const algorithm = offer.select(call);
      if (algorithm) return { component: name, algorithm };
    }
    throw new RankwireError('UNAVAILABLE', `no collectives component serves this ${call.kind}`);
  }

  report(call: CollectiveCall): AlgorithmReport {
    const { component, algorithm } = this.select(call);
    return { component, algorithm: algorithm.name };
  }

  free(): void {
    for (const { offer } of this.offers.splice(0)) offer.free?.();
  }

  private describe(kind: CollectiveKind, bytes: number, shape: Shape, parent: number): Call {
    const { root = 0, reducer = null, sizes, intoSizes } = shape;
    const { size } = this.group;
    const blocks = sizes ? sizedBlocks(sizes) : evenBlocks(kind === 'reduceScatter' ? bytes : bytes * size, size);
    const intoBlocks = intoSizes ? sizedBlocks(intoSizes) : blocks;
    // Where no rank need know all the sizes, the length of each message is checked instead.
    const knownSizes = kind === 'gather' || kind === 'scatter' || intoSizes ? -1 : (sizes ?? bytes);
    const kindIndex = COLLECTIVE_KINDS.indexOf(kind);
    const signature = signatureOf(this.configuration, parent, kindIndex, root, reducer?.id ?? -1, knownSizes);
    return {
      kind,
      bytes,
      root,
      reducer,
      isEven: !sizes,
      sizes,
      intoSizes,
      blocks,
      intoBlocks,
      signature,
      parent,
      plan: null,
    };
  }
}

function areEqual(a: readonly number[] | undefined, b: readonly number[] | undefined): boolean {
  return a === undefined || b === undefined ? a === b : a.every((size, rank) => size === b[rank]);
}
