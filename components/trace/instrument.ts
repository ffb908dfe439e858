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
  type BatchWatch,
  type Family,
  type Watch,
} from './calls';
import { clock } from './clocks';
import { Meter, newKind, Totals, type Kind } from './meter';
import type { Recorder } from './recorder';

const WATCH = Symbol('trace');

type Method = (this: { [WATCH]: Watch }, first?: unknown, second?: unknown, third?: unknown) => unknown;
type AnyAccount = (watch: Watch, kind: Kind, start: number, end: number, ...rest: unknown[]) => void;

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
  adopt(family: Family, made: object, parent?: Watch, argument?: unknown): object {
    if (WATCH in made) return made;
    const communicator = family === 'communicator' ? (made as Communicator) : parent!.communicator;
    const group = communicator['group'];
    const name = family === 'window' ? `${group.name}/windows` : group.name;
    const watch: Watch = {
      meter: family === 'batch' ? parent!.meter : new Meter(group, name, this.totals, this.recorder),
      communicator,
      batch: family === 'batch' ? watchBatch(made as Batch, communicator, argument as BatchEntry[]) : null,
    };
    Object.defineProperty(made, WATCH, { value: watch });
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
      const kind = newKind(family === 'communicator' ? name : `${family}.${name}`, call.kind);
      wrap(name, (method, form) =>
        givesPromise(form) ? timed(method, kind, call.account, this.settled) : timedSync(method, kind, call.account),
      );
    }
    for (const [made, names] of Object.entries(MAKERS)) {
      for (const name of names) wrap(name, (method) => this.adopting(method, made as Family));
    }
    for (const name of ITERATORS) wrap(name, (method) => iterating(method, newKind(name, 'recv')));
    return prototype;
  }

  private adopting(original: Method, family: Family): Method {
    const adopt = this.adopt.bind(this);
    return function (first, second) {
      const adopted = (made: unknown) => (isObject(made) ? adopt(family, made, this[WATCH], first) : made);
      const result = original.call(this, first, second);
      return isObject(result) && 'then' in result ? (result as Promise<unknown>).then(adopted) : adopted(result);
    };
  }
}

function watchBatch(batch: Batch, communicator: Communicator, entries: readonly BatchEntry[]): BatchWatch {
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

function iterating(original: Method, kind: Kind): Method {
  let next: Method | undefined;
  return function (options) {
    const iterator = original.call(this, options) as { next: Method };
    next ??= timed(iterator.next, kind, receivedNext);
    return Object.assign(iterator, { [WATCH]: this[WATCH], next });
  };
}

function timedSync(original: Method, kind: Kind, account: Account): Method {
  const finish = account as AnyAccount;
  const fail = failureOf(kind);
  return function (first, second, third) {
    const watch = this[WATCH];
    const start = clock();
    let result: unknown;
    try {
      result = original.call(this, first, second, third);
    } catch (error) {
      fail(watch, start, error);
    }
    finish(watch, kind, start, clock(), result, first, second, third);
    return result;
  };
}

function timed(original: Method, kind: Kind, account: Account, settled?: Promise<void>): Method {
  const finish = account as AnyAccount;
  const fail = failureOf(kind);
  return function (first, second, third) {
    const watch = this[WATCH];
    const start = clock();
    const promise = original.call(this, first, second, third) as Promise<unknown>;
    if (promise === settled) {
      finish(watch, kind, start, clock(), undefined, first, second, third);
      return promise;
    }
    // A program may reuse its options before the call has settled.
    const options = isObject(second) ? { ...second } : second;
    return promise.then(
      (result) => {
        finish(watch, kind, start, clock(), result, first, options, third);
        return result;
      },
      (error) => fail(watch, start, error),
    );
  };
}

function failureOf({ call }: Kind): (watch: Watch, start: number, error: unknown) => never {
  const failed = newKind(`${call} (failed)`, 'other');
  return ({ meter }, start, error) => {
    meter.addCall(failed, start, clock());
    throw error;
  };
}
