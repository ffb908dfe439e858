import type { Duplex } from 'node:stream';
import type { Message } from '../../framework/contracts/messaging';
import type { Group } from '../../framework/contracts/peers';
import type { Operation, OperationListener } from '../../framework/contracts/progress';
import {
  VALUE_LANES,
  type GroupValues,
  type RequestHandler,
  type RequestSettings,
  type ServerSettings,
  type ValueMessage,
  type Values,
} from '../../framework/contracts/values';
import type { RankwireError } from '../../framework/errors';
import { BaseOperation } from '../../framework/progress/operation';
import { Client, type RequestMailboxes } from './client';
import { decode, encode } from './codec';
import { ValueCollectives } from './collectives';
import { Mailbox, type Host } from './mailbox';
import { Server } from './server';
import { SpareBuffer } from './spare-buffer';
import { Streams } from './stream';

export function openValues(runtime: Omit<Host, 'spare'>): Values {
  const host = { ...runtime, spare: new SpareBuffer() };
  return { of: (group) => group.namespace.stateOf(host, group.name, () => new ValueGroup(host, group)) };
}

/** One group's values, requests and streams. Each part is made when it is first used. */
class ValueGroup implements GroupValues {
  private readonly messages: Mailbox;
  private collectives: ValueCollectives | null = null;
  private client: Client | null = null;
  private server: Server | null = null;
  private streams: Streams | null = null;

  constructor(
    private readonly host: Host,
    private readonly group: Group,
  ) {
    this.messages = new Mailbox(host, group, 'program');
  }

  send(to: number, tag: number, value: unknown): Operation {
    return this.messages.send(to, tag, encode(value));
  }

  receive(from: number, tag: number, maxBytes: number): Operation<ValueMessage> {
    return new ReceiveValue(this.messages.context.receiveMessage(from, tag, maxBytes));
  }

  broadcast(value: unknown, root: number, maxBytes: number): Operation<unknown> {
    return this.openCollectives().broadcast(value, root, maxBytes);
  }

  gather(value: unknown, root: number, maxBytes: number): Operation<unknown[] | undefined> {
    return this.openCollectives().gather(value, root, maxBytes);
  }

  scatter(values: unknown, root: number, maxBytes: number): Operation<unknown> {
    return this.openCollectives().scatter(values, root, maxBytes);
  }

  request(value: unknown, settings: RequestSettings): Promise<unknown> {
    this.client ??= new Client(this.host.progress, this.requestMailboxes());
    return this.client.request(value, settings);
  }

  serve(handler: RequestHandler, settings: ServerSettings): Promise<void> {
    this.server ??= new Server(this.host.progress, this.requestMailboxes());
    return this.server.serve(handler, settings);
  }

  openStream(to: number, tag: number, signal: AbortSignal | undefined): Duplex {
    this.streams ??= new Streams(this.group, this.host.progress, this.mailbox('streams'));
    return this.streams.open(to, tag, signal);
  }

  counters(): Record<string, number> {
    return { ...this.client?.counters, ...this.server?.counters };
  }

  private openCollectives(): ValueCollectives {
    return (this.collectives ??= new ValueCollectives(this.group, this.mailbox('valueCollectives')));
  }

  private requestMailboxes(): RequestMailboxes {
    return {
      requests: this.mailbox('requests'),
      replies: this.mailbox('replies'),
      cancellations: this.mailbox('cancellations'),
    };
  }

  private mailbox(name: keyof typeof VALUE_LANES): Mailbox {
    return new Mailbox(this.host, this.group.twin(name), VALUE_LANES[name]);
  }
}

class ReceiveValue extends BaseOperation<ValueMessage> implements OperationListener {
  constructor(private readonly receive: Operation<Message>) {
    super();
    if (receive.settled) this.onSettled();
    else receive.listener = this;
  }

  onSettled(): void {
    const { error, result } = this.receive;
    if (error !== null) return this.fail(error);
    let value: unknown;
    try {
      value = decode(result);
    } catch (damage) {
      return this.fail(damage as RankwireError);
    }
    this.succeed({ value, source: result.source, tag: result.tag });
  }

  cancel(reason: RankwireError): void {
    this.receive.cancel(reason);
  }

  describe(): string {
    return this.receive.describe();
  }
}
