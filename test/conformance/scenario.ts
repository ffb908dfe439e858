import type { Capability, TransportAttributes } from '../../component';
import type { Communicator, RankResult, Runtime } from '../../index';

export type Params = Readonly<Record<string, string | number | boolean>>;

/** A scenario whose needs are not met is skipped, and reported with the reason. */
export interface Needs {
  /** The size of its job: 2 unless given. With 1 it runs on two ranks all the same, and also in a world of one. */
  readonly ranks?: number;
  readonly capabilities?: readonly Capability[];
  /** It makes Sync calls, which a transport on the event loop refuses. */
  readonly sync?: boolean;
  readonly accelerator?: boolean;
  /** Anything else: returns what the transport lacks, or null. */
  lacks?(attributes: TransportAttributes): string | null;
}

/** One end of a `pair`. */
export interface Side {
  readonly peer: number;
  /** Returns when the other side has called it too. */
  meet(): Promise<unknown>;
}

export interface ScenarioContext {
  readonly runtime: Runtime;
  readonly world: Communicator;
  /** The name of the transport under test. */
  readonly transport: string;
  /** Its attributes in this job. Reading them makes first contact with a peer. */
  readonly attributes: TransportAttributes;
  /** The machine is an emulator: use fewer rounds and smaller sizes. */
  readonly quick: boolean;
  /** Stretches a duration by the suite's time scale. */
  ms(milliseconds: number): number;
  /** Awaits a timer, stretched likewise. */
  sleep(milliseconds: number): Promise<void>;
  /** A barrier among the living ranks that does not use rankwire. Gives each rank's value, which travels as JSON. */
  meet<T = undefined>(value?: T): Promise<T[]>;
  /** Runs `first` on rank 0 and `second` on rank 1; in a world of one, both at once. For jobs of at most two. */
  pair(first: (side: Side) => unknown, second: (side: Side) => unknown): Promise<void>;
  /** For a departing rank: lets go of the suite without closing the runtime, so that the process can end by itself. */
  leave(): Promise<never>;
  /** For a need that shows only at run time. Every rank must call it. */
  skip(reason: string): never;
}

/**
 * Runs on every rank of a real job, and fails by throwing. Scenarios with the same size and parameters share a job, so
 * each must leave no message unreceived, no operation pending and no window open.
 */
export interface Scenario {
  /** Unique, and worded as a behaviour: `topic: what holds`. */
  readonly name: string;
  readonly needs?: Needs;
  /** Each distinct set costs a job's start-up. The function is given the name of the transport under test. */
  readonly params?: Params | ((transport: string) => Params);
  /** Gets a job of its own, as it must if it closes the runtime. Implied by `departing` and `verify`. */
  readonly isolated?: boolean;
  /** Ranks that may die or exit before they return. */
  readonly departing?: readonly number[];
  /** Left out in quick mode. */
  readonly slow?: boolean;
  /** Milliseconds before it counts as hung, if not the suite's. */
  readonly timeout?: number;
  run(context: ScenarioContext): Promise<void>;
  /** Checks the ranks' output and exit statuses, once the job has ended. */
  verify?(ranks: readonly RankResult[]): void;
}
