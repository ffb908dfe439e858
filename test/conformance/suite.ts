import type { TransportAttributes } from '../../component';
import { RankwireError } from '../../index';
import { Job } from './job';
import type { Params, Scenario } from './scenario';
import { COLLECTIVES_SCENARIOS, isIsolated, SCENARIOS } from './scenarios';
import { COMPONENT_VARIABLE } from './scenarios/algorithms';

export interface ConformanceOptions {
  /** The transport under test. `self` is tested in a world of one. */
  readonly transport: string;
  /** A collectives component to test over that transport, in place of the transport itself. */
  readonly collectives?: string;
  /** Component packages to load, as for `component_packages`. */
  readonly packages?: readonly string[];
  /** With the strength of `--mca`. A scenario's own outrank them. */
  readonly params?: Params;
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** Only the scenarios whose names match this regular expression. */
  readonly filter?: string | RegExp;
  /** Multiplies every wait and time limit, for slow machines. */
  readonly timeScale?: number;
  /** For emulators: leaves the slow scenarios out and shortens the rest. */
  readonly quick?: boolean;
  /** Milliseconds, before scaling, after which a scenario has hung: 30000 unless given. */
  readonly timeout?: number;
  /** A command that each rank's `node` is given to, such as `['ip', 'netns', 'exec', 'lab']`. */
  readonly wrapper?: readonly string[];
}

export interface ScenarioResult {
  readonly name: string;
  readonly status: 'passed' | 'failed' | 'skipped';
  /** Why it failed, or what it needs. */
  readonly reason?: string;
  readonly milliseconds: number;
}

const DEFAULT_TIMEOUT = 30_000;
const START_TIMEOUT = 60_000;

/** Runs scenarios one at a time, keeping a job alive for as long as the next one can share it. */
export class ConformanceSuite {
  /** The selected scenarios, in the order that starts the fewest jobs. */
  readonly names: readonly string[];
  private readonly scenarios: readonly Scenario[];
  private readonly timeScale: number;
  private readonly endingFailures: string[] = [];
  private shared: { readonly key: string; readonly job: Job } | null = null;
  private described?: Promise<TransportAttributes>;
  private acceleratorLack?: Promise<string | undefined>;

  constructor(private readonly options: ConformanceOptions) {
    if (typeof options?.transport !== 'string') {
      throw new RankwireError('INVALID_ARGUMENT', '`transport` must name the transport under test, such as "shm"');
    }
    const filter = new RegExp(options.filter ?? '');
    const selected = (options.collectives ? COLLECTIVES_SCENARIOS : SCENARIOS).filter(
      ({ name }) => name.search(filter) >= 0,
    );
    const keys = [...new Set([this.keyOf({}), ...selected.map((scenario) => this.keyOf(scenario))])];
    const place = (scenario: Scenario) => (isIsolated(scenario) ? keys.length : keys.indexOf(this.keyOf(scenario)));
    this.scenarios = selected.sort((a, b) => place(a) - place(b));
    this.names = this.scenarios.map(({ name }) => name);
    this.timeScale = options.timeScale ?? 1;
  }

  /** What the transport advertises. Throws if it does not start, or if another was chosen in its place. */
  attributes(): Promise<TransportAttributes> {
    return (this.described ??= this.query('describe').then((reply) => reply.attributes!));
  }

  /** What a scenario needs and cannot have here, or null. */
  async lackOf(name: string): Promise<string | null> {
    const { needs = {}, slow } = this.find(name);
    if (slow && this.options.quick) return 'a full run, not a quick one';
    if (this.sizeOf({ needs }) < (needs.ranks ?? 2)) return `${needs.ranks ?? 2} ranks`;
    const attributes = await this.attributes();
    const missing = needs.capabilities?.filter((capability) => !attributes.capabilities.includes(capability));
    if (missing?.length) return `the capability ${missing.join(', ')}`;
    if (needs.sync && attributes.capabilities.includes('eventLoop')) return 'Sync calls';
    const lack = needs.lacks?.(attributes) ?? null;
    if (lack || !needs.accelerator) return lack;
    return (await (this.acceleratorLack ??= this.query('find-accelerator').then((reply) => reply.lack))) ?? null;
  }

  /** Never throws for the fault of a component: that is a failed result. */
  async run(name: string): Promise<ScenarioResult> {
    const scenario = this.find(name);
    const start = performance.now();
    const result = (status: ScenarioResult['status'], reason?: string): ScenarioResult => {
      return { name, status, reason, milliseconds: Math.round(performance.now() - start) };
    };
    try {
      const lack = (await this.lackOf(name)) ?? (await this.execute(scenario));
      return lack ? result('skipped', `needs ${lack}`) : result('passed');
    } catch (error) {
      return result('failed', (error as Error).message);
    }
  }

  /** Ends the last job. Throws if any shared job failed to close and exit. */
  async close(): Promise<void> {
    await this.endShared();
    const failures = this.endingFailures.splice(0);
    if (failures.length > 0) throw new Error(failures.join('\n'));
  }

  private find(name: string): Scenario {
    const scenario = this.scenarios.find((candidate) => candidate.name === name);
    if (!scenario) throw new Error(`the suite has no scenario "${name}"`);
    return scenario;
  }

  private async execute(scenario: Scenario): Promise<string | undefined> {
    const command = { type: 'run', scenario: scenario.name } as const;
    const timeout = this.timeoutOf(scenario);
    if (!isIsolated(scenario)) return (await this.inShared(scenario, (job) => job.ask(command, timeout)))[0].lack;
    await this.endShared();
    const job = await this.start(scenario);
    const [reply] = await job.ask(command, timeout, scenario.departing);
    const exits = await job.end(timeout, scenario.departing);
    if (!reply?.lack) scenario.verify?.(exits);
    return reply?.lack;
  }

  private async query(type: 'describe' | 'find-accelerator') {
    return (await this.inShared({}, (job) => job.ask({ type }, START_TIMEOUT * this.timeScale)))[0];
  }

  private async inShared<T>(scenario: Partial<Scenario>, use: (job: Job) => Promise<T>): Promise<T> {
    const key = this.keyOf(scenario);
    if (this.shared?.key !== key) await this.endShared();
    const job = this.shared?.job ?? (await this.start(scenario));
    // A job that throws has ended, and the next scenario starts a fresh one.
    this.shared = null;
    const outcome = await use(job);
    this.shared = { key, job };
    return outcome;
  }

  private async endShared(): Promise<void> {
    const job = this.shared?.job;
    this.shared = null;
    await job?.end(this.timeoutOf({})).catch((error: Error) => this.endingFailures.push(error.message));
  }

  private async start(scenario: Partial<Scenario>): Promise<Job> {
    const { transport, collectives, quick = false, wrapper = [] } = this.options;
    const env = { ...this.options.env, [COMPONENT_VARIABLE]: collectives };
    const { timeScale } = this;
    const command = [...wrapper, process.execPath, '--expose-gc'];
    const [size, params] = [this.sizeOf(scenario), this.paramsOf(scenario)];
    const job = new Job({ transport, env, quick, timeScale, command, size, params });
    await job.started(START_TIMEOUT * timeScale);
    return job;
  }

  private sizeOf({ needs }: Partial<Scenario>): number {
    return this.options.transport === 'self' ? 1 : Math.max(2, needs?.ranks ?? 2);
  }

  private paramsOf({ params }: Partial<Scenario>): Params {
    const { transport, collectives, packages = [] } = this.options;
    return {
      transport: [...new Set([transport, 'self'])].join(),
      ...(collectives && { collectives }),
      ...this.options.params,
      ...(packages.length > 0 && { component_packages: packages.join() }),
      ...(typeof params === 'function' ? params(transport) : params),
    };
  }

  private keyOf(scenario: Partial<Scenario>): string {
    return JSON.stringify([this.sizeOf(scenario), this.paramsOf(scenario)]);
  }

  private timeoutOf({ timeout = this.options.timeout ?? DEFAULT_TIMEOUT }: Partial<Scenario>): number {
    return timeout * this.timeScale;
  }
}
