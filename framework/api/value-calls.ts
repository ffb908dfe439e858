import type { Duplex } from 'node:stream';
import { checkInteger, checkOptions, checkSignal, checkTimeout, invalidArgument } from '../arguments';
import { ANY_TAG, NO_RANK } from '../contracts/messaging';
import type { AsyncWaitOptions, Operation, WaitOptions } from '../contracts/progress';
import { VALUES, type GroupValues, type RequestHandler, type ValueMessage } from '../contracts/values';
import { RankwireError } from '../errors';
import { KnownOptions } from '../known-options';
import { aborted, checkLiveSignal } from '../progress/cancellation';
import { iterate } from '../progress/iterate';
import { settledWith } from '../progress/latch';
import { CollectiveCalls } from './collective-calls';
import { checkTag, checkWantedTag, type MatchOptions } from './message-arguments';
import { checkMaxBytes } from './message-calls';

export interface DestinationOptions {
  /** Optional only on a connection. */
  readonly to?: number;
  readonly tag?: number;
}

export interface ValueLimit {
  /** A value that takes more fails with `TRUNCATED`, before anything is allocated for it. 1 GiB unless given. */
  readonly maxBytes?: number;
}

export interface ReceiveValueOptions extends MatchOptions, ValueLimit {}

export interface ValueCollectiveOptions extends ValueLimit {
  readonly root: number;
}

/** `maxBytes` limits the reply. */
export interface RequestOptions extends ValueLimit, AsyncWaitOptions {
  /** Optional only on a connection. */
  readonly to?: number;
}

/** `maxBytes` limits each request. */
export interface ServeOptions extends ValueLimit {
  /** How many requests are handled at once. 1,024 unless given. */
  readonly concurrency?: number;
  /** Stops taking requests. Those that have begun are still answered. */
  readonly signal?: AbortSignal;
}

type Collective = 'broadcast' | 'gather' | 'scatter';

const DEFAULT_CONCURRENCY = 1024;
const SEND_OPTIONS = new KnownOptions('sendValue', ['to', 'tag']);
const RECV_OPTIONS = new KnownOptions('recvValue', ['from', 'tag', 'maxBytes']);
const COLLECTIVE_OPTIONS = new KnownOptions('a collective of values', ['root', 'maxBytes']);
const REQUEST_OPTIONS = new KnownOptions('request', ['to', 'maxBytes']);
const SERVE_OPTIONS = new KnownOptions('serve', ['concurrency', 'maxBytes']);
const STREAM_OPTIONS = new KnownOptions('stream', ['to', 'tag']);

/** The part of a communicator that carries JavaScript values, requests and streams. */
export class ValueCalls extends CollectiveCalls {
  protected groupValues: GroupValues | null = null;

  /** Sends a structured clone of `value`, as one message. Settles when the typed arrays in it may be changed again. */
  sendValue(value: unknown, options?: DestinationOptions & AsyncWaitOptions): Promise<void> {
    return this.progress.call(options, () => this.startSendValue(value, checkOptions(options), false));
  }

  sendValueSync(value: unknown, options?: DestinationOptions & WaitOptions): void {
    this.progress.callSync(options, () => this.startSendValue(value, checkOptions(options), true));
  }

  recvValue<T = unknown>(options?: ReceiveValueOptions & AsyncWaitOptions): Promise<ValueMessage<T>> {
    return this.progress.call(options, () => this.startReceiveValue<T>(checkOptions(options), false));
  }

  recvValueSync<T = unknown>(options?: ReceiveValueOptions & WaitOptions): ValueMessage<T> {
    return this.progress.callSync(options, () => this.startReceiveValue<T>(checkOptions(options), true));
  }

  /** Receives values one at a time, as the loop asks for them, until the communicator closes or no sender remains. */
  values<T = unknown>(options?: ReceiveValueOptions & AsyncWaitOptions): AsyncGenerator<ValueMessage<T>, void> {
    const start = () => {
      if (options?.from === NO_RANK) throw new RankwireError('CLOSED', 'no value comes from NO_RANK');
      return this.startReceiveValue<T>(checkOptions(options), false);
    };
    return iterate(this.progress, options, start, () => this.canStillReceive(options?.from, options?.tag));
  }

  /** Gives every rank the root's `value`. What the others pass is ignored. */
  broadcastValue<T>(value: T | null | undefined, options: ValueCollectiveOptions & AsyncWaitOptions): Promise<T> {
    return this.collect('broadcast', value, options);
  }

  broadcastValueSync<T>(value: T | null | undefined, options: ValueCollectiveOptions & WaitOptions): T {
    return this.collectSync('broadcast', value, options);
  }

  /** Gives the root every rank's `value`, in the order of the ranks. */
  gatherValues<T>(value: T, options: ValueCollectiveOptions & AsyncWaitOptions): Promise<T[] | undefined> {
    return this.collect('gather', value, options);
  }

  gatherValuesSync<T>(value: T, options: ValueCollectiveOptions & WaitOptions): T[] | undefined {
    return this.collectSync('gather', value, options);
  }

  /** Gives each rank its item of the root's `values`. What the others pass is ignored. */
  scatterValues<T>(values: readonly T[] | null, options: ValueCollectiveOptions & AsyncWaitOptions): Promise<T> {
    return this.collect('scatter', values, options);
  }

  scatterValuesSync<T>(values: readonly T[] | null, options: ValueCollectiveOptions & WaitOptions): T {
    return this.collectSync('scatter', values, options);
  }

  /** Gives what the other side's `serve` answers. A timeout or a signal rejects at once, whatever that side is doing. */
  request<Reply = unknown>(value: unknown, options?: RequestOptions): Promise<Reply> {
    try {
      const { to, maxBytes, timeout, signal } = checkOptions(options);
      REQUEST_OPTIONS.sample(options);
      checkTimeout(timeout);
      return this.openValues().request(value, {
        communicator: this,
        to: this.checkRank('to', this.checkDestination(to)),
        maxBytes: checkMaxBytes(maxBytes),
        timeout,
        signal: checkLiveSignal(signal),
      }) as Promise<Reply>;
    } catch (error) {
      return this.progress.failed(error);
    }
  }

  /** Answers requests. It resolves once the communicator has closed, no caller remains, or `signal` has stopped it. */
  async serve<T = unknown>(handler: RequestHandler<T>, options?: ServeOptions): Promise<void> {
    const { concurrency = DEFAULT_CONCURRENCY, maxBytes, signal } = checkOptions(options);
    SERVE_OPTIONS.check(options);
    if (typeof handler !== 'function') throw invalidArgument('handler', 'a function', handler);
    await this.openValues().serve(handler as RequestHandler, {
      communicator: this,
      concurrency: concurrency === Infinity ? concurrency : checkInteger('concurrency', concurrency, 1),
      maxBytes: checkMaxBytes(maxBytes),
      signal: checkSignal(signal),
    });
  }

  /** A stream of bytes in both directions. Its other end is the stream that rank `to` opens with the same `tag`. */
  stream(options?: DestinationOptions & { readonly signal?: AbortSignal }): Duplex {
    const { to, tag = 0, signal } = checkOptions(options);
    STREAM_OPTIONS.check(options);
    const rank = this.checkRank('to', this.checkDestination(to));
    return this.openValues().openStream(rank, checkTag(tag), checkLiveSignal(signal));
  }

  private openValues(): GroupValues {
    this.checkOpen();
    return (this.groupValues ??= this.services.resolve(VALUES).of(this.group));
  }

  private startSendValue(value: unknown, options: DestinationOptions, blocking: boolean): Operation {
    const { to, tag = 0 } = options;
    SEND_OPTIONS.sample(options);
    const rank = this.checkDestination(to);
    const validTag = checkTag(tag);
    if (rank === NO_RANK) return settledWith(undefined);
    if (blocking && this.namespace.mayNeedEventLoop) this.group.peerAt(rank).checkBlockable();
    return this.openValues().send(rank, validTag, value);
  }

  private startReceiveValue<T>(options: ReceiveValueOptions, blocking: boolean): Operation<ValueMessage<T>> {
    RECV_OPTIONS.sample(options);
    const source = this.checkSource(options.from, blocking);
    const tag = checkWantedTag(options.tag);
    const maxBytes = checkMaxBytes(options.maxBytes);
    if (source === NO_RANK) return settledWith({ value: undefined as T, source, tag: ANY_TAG });
    return this.openValues().receive(source, tag, maxBytes) as Operation<ValueMessage<T>>;
  }

  private async collect<T>(kind: Collective, value: unknown, options: ValueCollectiveOptions & AsyncWaitOptions) {
    const { timeout, signal } = checkOptions(options);
    checkTimeout(timeout);
    checkSignal(signal);
    const operation = this.startCollective<T>(kind, value, checkOptions(options));
    // The other ranks are waiting whether a signal fired just before the call or just after it.
    if (signal?.aborted && !operation.settled) operation.cancel(aborted('the call', signal));
    return this.progress.promise(operation, timeout, signal);
  }

  private collectSync<T>(kind: Collective, value: unknown, options: ValueCollectiveOptions & WaitOptions): T {
    this.checkOpen();
    this.group.checkBlockable();
    return this.progress.callSync(options, () => this.startCollective<T>(kind, value, checkOptions(options)));
  }

  private startCollective<T>(kind: Collective, value: unknown, options: Partial<ValueCollectiveOptions>) {
    COLLECTIVE_OPTIONS.sample(options);
    const root = this.checkRank('root', options.root);
    return this.openValues()[kind](value, root, checkMaxBytes(options.maxBytes)) as Operation<T>;
  }
}
