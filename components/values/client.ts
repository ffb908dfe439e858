import { tracingChannel } from 'node:diagnostics_channel';
import { ANY_TAG, MAX_TAG, type Message } from '../../framework/contracts/messaging';
import type { Operation, OperationListener } from '../../framework/contracts/progress';
import type { RequestSettings } from '../../framework/contracts/values';
import { RankwireError } from '../../framework/errors';
import { NO_BYTES } from '../../framework/memory/bytes';
import { BaseOperation } from '../../framework/progress/operation';
import type { Progress } from '../../framework/progress/progress';
import { decode, decodeFailure, encode, isFailure, type Encoded } from './codec';
import { whenSettled, type Mailbox } from './mailbox';
import { Packet } from './packet';

/** A request, its reply and its cancellation, which is empty, all have the request's id as their tag. */
export interface RequestMailboxes {
  readonly requests: Mailbox;
  readonly replies: Mailbox;
  readonly cancellations: Mailbox;
}

const LEAST_RELEASED_BYTES = 8 * 1024;

const trace = tracingChannel('rankwire:request');

/** The calling side of a group's requests. */
export class Client {
  readonly counters = { requests_sent: 0, requests_pending: 0, requests_cancelled: 0, late_replies: 0 };
  private readonly idsInUse = new Set<number>();
  private lastId = 0;
  private readonly watchedRanks = new Set<number>();

  constructor(
    private readonly progress: Progress,
    readonly mailboxes: RequestMailboxes,
  ) {}

  request(value: unknown, { communicator, to, maxBytes, timeout, signal }: RequestSettings): Promise<unknown> {
    const start = () => {
      const call = new Call(this, to, releasable(encode(value)), maxBytes);
      return this.progress.promise(call, timeout, signal).then(resultOf);
    };
    return trace.tracePromise(start, { communicator, to, value }) as unknown as Promise<unknown>;
  }

  takeId(): number {
    do this.lastId = (this.lastId + 1) & MAX_TAG;
    while (this.idsInUse.has(this.lastId));
    this.idsInUse.add(this.lastId);
    this.counters.requests_sent++;
    this.counters.requests_pending++;
    return this.lastId;
  }

  releaseId(id: number): void {
    this.idsInUse.delete(id);
    this.counters.requests_pending--;
  }

  /** A pending request has its receive posted, so any reply that waits is late. */
  async dropLateReplies(from: number): Promise<void> {
    const { replies } = this.mailboxes;
    if (this.watchedRanks.has(from)) return;
    this.watchedRanks.add(from);
    for (;;) {
      const probe = replies.context.probe(from, ANY_TAG);
      await whenSettled(probe);
      if (probe.error !== null) break;
      replies.discard(from, probe.result.tag);
      this.counters.late_replies++;
    }
    this.watchedRanks.delete(from);
  }
}

/** A stopped peer keeps any number of long sends pending, and they must not keep their bytes. */
function releasable(message: Encoded): Encoded {
  return message instanceof Packet || message.length < LEAST_RELEASED_BYTES ? message : new Packet([message]);
}

function resultOf(reply: Message): unknown {
  if (isFailure(reply)) throw decodeFailure(reply);
  return decode(reply);
}

/**
 * One request. It can fail at any moment, because it lends the peer nothing: the reply lands in a buffer of its own,
 * and the request's arrays are read by this thread alone.
 */
class Call extends BaseOperation<Message> implements OperationListener {
  private readonly id: number;
  private readonly send: Operation;
  private readonly receive: Operation<Message>;

  constructor(
    private readonly client: Client,
    private readonly to: number,
    private readonly message: Encoded,
    private readonly maxBytes: number,
  ) {
    super();
    const { requests, replies } = client.mailboxes;
    this.id = client.takeId();
    try {
      this.send = requests.send(to, this.id, message);
    } catch (error) {
      client.releaseId(this.id);
      throw error;
    }
    this.receive = replies.context.receiveMessage(to, this.id, maxBytes);
    for (const operation of [this.send, this.receive]) {
      if (operation.settled) this.onSettled(operation);
      else operation.listener = this;
    }
  }

  onSettled(operation: Operation<unknown>): void {
    const { error } = operation;
    if (this.settled) return;
    if (error !== null) return this.abandon(error.code === 'TRUNCATED' ? this.replyTooLong(error) : error);
    if (operation !== this.receive) return;
    this.client.releaseId(this.id);
    this.succeed(this.receive.result);
  }

  cancel(reason: RankwireError): void {
    const { client, send } = this;
    client.counters.requests_cancelled++;
    this.abandon(reason);
    // The cancellation must not overtake its request, and is not needed if that never gets there.
    if (send.settled) this.tellServer();
    else send.listener = { onSettled: () => this.tellServer() };
  }

  describe(): string {
    return `request to rank ${this.to}`;
  }

  private abandon(error: RankwireError): void {
    const { client, message, send, receive } = this;
    client.releaseId(this.id);
    this.fail(error);
    if (!send.settled) send.cancel(error);
    if (!receive.settled) receive.cancel(error);
    if (message instanceof Packet) message.release();
    void client.dropLateReplies(this.to);
  }

  private tellServer(): void {
    const { cancellations } = this.client.mailboxes;
    if (this.send.error === null && !cancellations.context.isFreed) cancellations.send(this.to, this.id, NO_BYTES);
  }

  private replyTooLong(cause: RankwireError): RankwireError {
    const problem = `the reply from rank ${this.to} is longer than \`maxBytes\`, which is ${this.maxBytes}`;
    return new RankwireError('TRUNCATED', problem, { cause });
  }
}
