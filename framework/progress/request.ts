import type { ElementType, Payload, TypedArray } from '../contracts/memory';
import type { Operation, OperationListener, Wait } from '../contracts/progress';
import type { RankwireError } from '../errors';

/** Whoever does a request's work. Any `Operation` will do. */
export interface RequestOwner {
  cancel(reason: RankwireError, request: Request): void;
  describe(request: Request): string;
  waits?(request: Request): Wait[];
  // The owner of a request that has an `element` offers the short way.
  /** Whether the transport from the request's source offers it too. */
  hasShortWay?(request: Request): boolean;
  /** Tries to settle its oldest request by the short way, looking up to `spins` more times. Returns whether it did. */
  advance?(spins: number): boolean;
}

/** Finds the memory for a message of which the program brings none. */
export interface Lender {
  allocate(size: number): Uint8Array<ArrayBuffer>;
  /** Gives a view of the sender's own memory instead. `onReleased` is called when the program has done with it. */
  lendInPlace(mapped: Uint8Array, onReleased: () => void): Uint8Array<ArrayBuffer>;
}

/**
 * The one shape of thing that a promise waits for. A receive is a request and nothing more; any other operation gets a
 * request that follows it. It has no subclass and no base class, so V8 never meets a second shape where it is handled.
 */
export class Request<T = unknown> implements Operation<T>, OperationListener {
  settled = false;
  error: RankwireError | null = null;
  result = undefined as T;
  listener: OperationListener | null = null;

  // Its place in a queue of receives.
  previous: Request | null = null;
  next: Request | null = null;
  ticket = -1;

  // Its promise, and its place among the pending ones.
  resolve: ((outcome: unknown) => void) | null = null;
  disarm: (() => void) | null = null;
  older: Request = this;
  newer: Request = this;
  /** Whole milliseconds, wrapped to 32 bits: a fraction would cost an allocation. */
  since = 0;

  constructor(
    readonly owner: RequestOwner,
    public source: number,
    public tag: number,
    /** An array of `element`s or, without `element`, a payload or a lender. With null, the message gets a new buffer. */
    public into: TypedArray | Payload | Lender | null,
    public element: ElementType | null,
    /** The most bytes that it may store. */
    public capacity: number,
  ) {}

  static following<T>(operation: Operation<T>): Request<T> {
    const request = new Request<T>(operation, 0, 0, null, null, 0);
    if (operation.settled) request.onSettled(operation);
    else operation.listener = request;
    return request;
  }

  onSettled({ error, result }: Operation<unknown>): void {
    if (error === null) this.succeed(result as T);
    else this.fail(error);
  }

  cancel(reason: RankwireError): void {
    this.owner.cancel(reason, this);
  }

  describe(): string {
    return this.owner.describe(this);
  }

  waits(): Wait[] {
    return this.owner.waits?.(this) ?? [];
  }

  succeed(result: T): void {
    if (this.settled) return;
    this.settled = true;
    this.result = result;
    this.listener?.onSettled(this);
  }

  fail(error: RankwireError): void {
    if (this.settled) return;
    this.error = error;
    this.succeed(this.result);
  }
}
