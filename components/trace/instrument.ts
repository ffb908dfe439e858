import type { Batch } from '../../framework/api/batch';
import type { Communicator } from '../../framework/api/communicator';
import type { BatchEntry } from '../../framework/api/message-arguments';
import type { Counters } from '../../framework/counters';
import {
  CALLS,
  givesPromise,
  ITERATORS,
  MAKERS,
  receivedNext,
  sizeOf,
  type Account,
  type TracedBatch,
  type Family,
  type Traced,
} from './calls';
import { clock } from './clocks';
import { Meter, newCallType, Totals, type CallType } from './meter';
import type { Recorder } from './recorder';

const TRACED = Symbol('trace');

type Method = (this: { [TRACED]: Traced }, first?: unknown, second?: unknown, third?: unknown) => unknown;
type AnyAccount = (traced: Traced, type: CallType, start: number, end: number, ...rest: unknown[]) => void;

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/**
 * Gives a communicator, window or batch a prototype whose calls time the original ones. So the library's own code holds
 * no hook, and costs nothing more when nothing is traced.
 */
export class Instruments {
  private readonly totals: Totals;
  private readonly prototypes = new Map<object, object>();

  constructor(
    counters: Counters,
    private readonly recorder: Recorder | null,
    /** The promise of a call that has finished at once. */
    private readonly settled: Promise<void>,
  ) {
    this.totals = new Totals(counters);
  }

  /** `argument` is the first of the call that made it. */
  adopt(family: Family, made: object, parent?: Traced, argument?: unknown): object {
    if (TRACED in made) return made;
    const communicator = family === 'communicator' ? (made as Communicator) : parent!.communicator;
    const group = communicator['group'];
    const name = family === 'window' ? `${group.name}/windows` : group.name;
    const traced: Traced = {
      meter: family === 'batch' ? parent!.meter : new Meter(group, name, this.totals, this.recorder),
      communicator,
      batch: family === 'batch' ? traceBatch(made as Batch, communicator, argument as BatchEntry[]) : null,
    };
    Object.defineProperty(made, TRACED, { value: traced });
    const original = Object.getPrototypeOf(made);
    if (!this.prototypes.has(original)) this.prototypes.set(original, this.derive(family, original));
    return Object.setPrototypeOf(made, this.prototypes.get(original)!);
  }

  private derive(family: Family, original: Record<string, Method>): object {
    const prototype: Record<string, Method> = Object.create(original);
    const wrap = (name: string, wrapper: (method: Method, form: string) => Method) => {
      for (const form of [name, `${name}Sync`]) if (form in original) prototype[form] = wrapper(prototype[form], form);
    };
    for (const [name, call] of Object.entries(CALLS[family])) {
      const type = newCallType(family === 'communicator' ? name : `${family}.${name}`, call.kind);
      wrap(name, (method, form) =>
        givesPromise(form) ? timed(method, type, call.account, this.settled) : timedSync(method, type, call.account),
      );
    }
    for (const [made, names] of Object.entries(MAKERS)) {
      for (const name of names) wrap(name, (method) => this.adopting(method, made as Family));
    }
    for (const name of ITERATORS) wrap(name, (method) => iterating(method, newCallType(name, 'recv')));
    return prototype;
  }

  private adopting(original: Method, family: Family): Method {
    const adopt = this.adopt.bind(this);
    return function (first, second) {
      const adopted = (made: unknown) => (isObject(made) ? adopt(family, made, this[TRACED], first) : made);
      const result = original.call(this, first, second);
      return isObject(result) && 'then' in result ? (result as Promise<unknown>).then(adopted) : adopted(result);
    };
  }
}

function traceBatch(batch: Batch, communicator: Communicator, entries: readonly BatchEntry[]): TracedBatch {
  return {
    sends: entries.flatMap((entry) =>
      'send' in entry && entry.send
        ? { to: entry.to!, tag: entry.tag ?? 0, bytes: sizeOf(communicator, entry.send, entry) }
        : [],
    ),
    isReceive: entries.map((entry) => 'recv' in entry && entry.recv !== undefined),
    isUnseen: [],
    statuses: batch['transfers'].statuses,
  };
}

function iterating(original: Method, type: CallType): Method {
  let next: Method | undefined;
  return function (options) {
    const iterator = original.call(this, options) as { next: Method };
    next ??= timed(iterator.next, type, receivedNext);
    return Object.assign(iterator, { [TRACED]: this[TRACED], next });
  };
}

function timedSync(original: Method, type: CallType, account: Account): Method {
  const finish = account as AnyAccount;
  const fail = failureOf(type);
  return function (first, second, third) {
    const traced = this[TRACED];
    const start = clock();
    let result: unknown;
    try {
      result = original.call(this, first, second, third);
    } catch (error) {
      fail(traced, start, error);
    }
    finish(traced, type, start, clock(), result, first, second, third);
    return result;
  };
}

function timed(original: Method, type: CallType, account: Account, settled?: Promise<void>): Method {
  const finish = account as AnyAccount;
  const fail = failureOf(type);
  return function (first, second, third) {
    const traced = this[TRACED];
    const start = clock();
    const promise = original.call(this, first, second, third) as Promise<unknown>;
    if (promise === settled) {
      finish(traced, type, start, clock(), undefined, first, second, third);
      return promise;
    }
    // A program may reuse its options before the call has settled.
    const options = isObject(second) ? { ...second } : second;
    return promise.then(
      (result) => {
        finish(traced, type, start, clock(), result, first, options, third);
        return result;
      },
      (error) => fail(traced, start, error),
    );
  };
}

function failureOf({ call }: CallType): (traced: Traced, start: number, error: unknown) => never {
  const failed = newCallType(`${call} (failed)`, 'other');
  return ({ meter }, start, error) => {
    meter.addCall(failed, start, clock());
    throw error;
  };
}
