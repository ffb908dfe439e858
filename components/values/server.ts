import { tracingChannel } from 'node:diagnostics_channel';
import { ANY_SOURCE, ANY_TAG, type Message, type Status } from '../../framework/contracts/messaging';
import type { Operation, Steps } from '../../framework/contracts/progress';
import type { RequestContext, RequestHandler, ServerSettings } from '../../framework/contracts/values';
import { RankwireError, type ErrorCode } from '../../framework/errors';
import { clock, RESOLVED } from '../../framework/progress/event-loop';
import { Latch } from '../../framework/progress/latch';
import { Procedure, waitFor } from '../../framework/progress/procedure';
import type { Progress } from '../../framework/progress/progress';
import type { RequestMailboxes } from './client';
import { decode, encode, encodeFailure, type Encoded } from './codec';
import { whenSettled } from './mailbox';

/** After a handler has kept the thread for this long, those behind it may have been cancelled. */
const LONG_HANDLER_MS = 1;
const ENDINGS: readonly ErrorCode[] = ['CLOSED', 'PEER_LOST', 'ABORTED'];

const trace = tracingChannel('rankwire:serve');

/** A rank that has sent requests. */
interface Caller {
  /** Those that have begun and are still wanted, by id. */
  readonly active: Map<number, ActiveRequest>;
  isLost: boolean;
}

/**
 * The answering side of a group's requests. Those beyond its concurrency stay unreceived, so messaging's flow control
 * bounds them, and a long one is not even fetched.
 */
export class Server {
  readonly counters = { requests_answered: 0, requests_running: 0, requests_failed: 0, requests_dropped: 0 };
  private readonly callers = new Map<number, Caller>();
  private isServing = false;
  /** True for the microtask that an async handler's reply takes to get here. No other handler starts meanwhile. */
  private mayReplyBeUncopied = false;
  /** Set while `serve` waits for a request to end. */
  private change: Latch | null = null;

  constructor(
    private readonly progress: Progress,
    private readonly mailboxes: RequestMailboxes,
  ) {}

  async serve(handler: RequestHandler, settings: ServerSettings): Promise<void> {
    if (this.isServing)
      throw new RankwireError('INVALID_ARGUMENT', 'the communicator is served already; `dup` gives another');
    this.isServing = true;
    try {
      await this.takeRequests(handler, settings);
    } catch (error) {
      if (!ENDINGS.includes((error as RankwireError).code)) throw error;
    } finally {
      while ([...this.callers.values()].some(({ active }) => active.size > 0)) await this.waitForChange();
      this.isServing = false;
    }
  }

  private async takeRequests(handler: RequestHandler, settings: ServerSettings): Promise<void> {
    const { progress, counters } = this;
    const { requests } = this.mailboxes;
    const { concurrency, signal } = settings;
    while (!signal?.aborted) {
      const request = await progress.promise(requests.context.probe(ANY_SOURCE, ANY_TAG), undefined, signal);
      const caller = this.callers.get(request.source) ?? this.addCaller(request.source);
      if (!requests.holds(request.source, request.tag)) continue;
      if (caller.isLost) this.drop(request.source, request.tag);
      else if (counters.requests_running >= concurrency) await this.waitForChange(signal);
      else void this.answer(caller, request, handler, settings);
    }
  }

  /** A request counts as running until its reply has gone, so a caller that takes no replies cannot pile them up. */
  private async answer(
    caller: Caller,
    status: Status,
    handler: RequestHandler,
    settings: ServerSettings,
  ): Promise<void> {
    const { communicator, maxBytes } = settings;
    const { source, tag: id, bytes } = status;
    const { counters } = this;
    const request = new ActiveRequest(source, id);
    caller.active.set(id, request);
    counters.requests_running++;
    try {
      const receive = this.mailboxes.requests.context.receiveMessage(source, id, maxBytes);
      if (!receive.settled) await whenSettled(receive);
      if (bytes > maxBytes) throw tooLong(bytes, maxBytes);
      const value = valueOf(receive);
      while (this.mayReplyBeUncopied) await RESOLVED;
      const run = () => this.run(handler, value, request);
      if (request.isWanted) await trace.tracePromise(run, { communicator, source, value });
    } catch (thrown) {
      if (request.isWanted) {
        counters.requests_failed++;
        this.reply(request, encodeFailure(thrown));
      }
    }
    if (request.reply?.settled === false) await whenSettled(request.reply);
    caller.active.delete(id);
    counters.requests_running--;
    this.change?.succeed();
  }

  private async run(handler: RequestHandler, value: unknown, request: ActiveRequest): Promise<unknown> {
    const since = clock();
    let result = handler(value, request);
    if (clock() - since > LONG_HANDLER_MS) this.progress.pollThoroughly();
    if (typeof (result as PromiseLike<unknown> | null)?.then === 'function') {
      this.mayReplyBeUncopied = true;
      void RESOLVED.then(() => (this.mayReplyBeUncopied = false));
      result = await result;
    }
    if (request.isWanted) this.reply(request, encode(result, "the handler's reply"));
    return result;
  }

  /** It is copied, because a handler cannot know when it has gone, and may reuse its arrays for the next. */
  private reply(request: ActiveRequest, reply: Encoded): void {
    request.reply = this.mailboxes.replies.sendCopy(request.source, request.id, reply);
    this.counters.requests_answered++;
  }

  private addCaller(rank: number): Caller {
    const caller = { active: new Map(), isLost: false };
    this.callers.set(rank, caller);
    new Procedure('watching for cancellations', this.watch(rank, caller));
    return caller;
  }

  private *watch(rank: number, caller: Caller): Steps<void> {
    const { requests, cancellations } = this.mailboxes;
    try {
      for (;;) {
        const { tag: id } = yield* waitFor(cancellations.context.receiveMessage(rank, ANY_TAG, 0));
        if (caller.active.has(id)) this.abort(caller, id, null);
        else if (requests.holds(rank, id)) this.drop(rank, id);
      }
    } catch (loss) {
      caller.isLost = true;
      for (const id of caller.active.keys()) this.abort(caller, id, loss as RankwireError);
      this.change?.succeed();
    }
  }

  private abort({ active }: Caller, id: number, loss: RankwireError | null): void {
    active.get(id)!.abort(loss);
    active.delete(id);
    this.counters.requests_dropped++;
    this.change?.succeed();
  }

  private drop(rank: number, id: number): void {
    this.mailboxes.requests.discard(rank, id);
    this.counters.requests_dropped++;
  }

  private waitForChange(signal?: AbortSignal): Promise<void> {
    this.change = new Latch("serve, waiting for a request's handler");
    return this.progress.call({ signal }, () => this.change!);
  }
}

class ActiveRequest implements RequestContext {
  isWanted = true;
  reply: Operation | null = null;
  /** Made on demand, since it costs as much as the rest of a small request. */
  private controller: AbortController | null = null;
  private loss: RankwireError | null = null;

  constructor(
    readonly source: number,
    readonly id: number,
  ) {}

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (!this.isWanted) this.fireSignal();
    return this.controller.signal;
  }

  /** With null, the caller has cancelled. */
  abort(loss: RankwireError | null): void {
    this.isWanted = false;
    this.loss = loss;
    // The signal's listeners are the program's code, which must not run inside progress.
    if (this.controller !== null) void RESOLVED.then(() => this.fireSignal());
  }

  private fireSignal(): void {
    this.controller!.abort(this.loss ?? new RankwireError('ABORTED', `rank ${this.source} cancelled its request`));
  }
}

function valueOf({ error, result }: Operation<Message>): unknown {
  if (error !== null) throw error;
  return decode(result);
}

function tooLong(bytes: number, maxBytes: number): RankwireError {
  return new RankwireError('TRUNCATED', `the request has ${bytes} bytes, but the server's \`maxBytes\` is ${maxBytes}`);
}
