import type { Outgoing, Peer } from '../../framework/contracts/peers';
import type { RankwireError } from '../../framework/errors';
import { LinkedList, type Linked } from '../../framework/linked-list';
import { Queue } from '../../framework/queue';
import { loosen } from '../../framework/shapes';
import { Kind } from './protocol';

/** What a waiting message costs its receiver beyond its data. */
export const MESSAGE_OVERHEAD = 256;
const FIRST_BATCH = 8192;
const SENDS_PER_PUMP = 256;

export interface WaitingSend extends Linked<WaitingSend> {
  /** False if the transport has no room. Otherwise it leaves the list. */
  start(): boolean;
  conclude(error: RankwireError | null): void;
}

/**
 * Credit flow control on one lane to one peer. A message costs its sender credit, which comes back once a receive has
 * taken the message. The last message may overdraw, so that one of any size gets through.
 */
export class Flow implements Outgoing {
  /** Sends that have not started, in order. */
  readonly waiting = new LinkedList<WaitingSend>();
  credit: number;
  /** Whether the peer has been told how much credit it really has. */
  isAgreed = false;
  /** What the peer's unmatched messages cost. */
  private held = 0;
  /** Credit not yet returned. It goes back in batches. */
  private owed = 0;
  /** Starts small, so that V8 has seen credit go back before it compiles the way of a message. */
  private batch = FIRST_BATCH;

  constructor(
    private readonly peer: Peer,
    readonly lane: number,
    readonly limit: number,
  ) {
    this.credit = limit;
    loosen(this);
    loosen(this.waiting);
  }

  get isClear(): boolean {
    return this.credit > 0 && this.waiting.length === 0;
  }

  /** True when the peer cannot send until a receive takes one of its messages. */
  get isFull(): boolean {
    return this.held >= this.limit;
  }

  enqueue(send: WaitingSend): void {
    this.waiting.push(send);
    if (this.waiting.length === 1) this.resume();
  }

  grant(bytes: number): void {
    this.credit += bytes;
    if (this.waiting.length > 0) this.resume();
  }

  pump(): boolean {
    for (let started = 0; this.credit > 0 && this.waiting.first !== null; started++) {
      if (started === SENDS_PER_PUMP) {
        // Finishing and being scheduled anew counts as progress, even if every one of these failed unsent.
        this.peer.schedule(this);
        break;
      }
      if (!this.waiting.first.start()) return false;
    }
    return true;
  }

  hold(cost: number): void {
    this.held += cost;
    this.repay(0);
  }

  release(cost: number): void {
    this.held -= cost;
    this.repay(cost);
  }

  repay(cost: number): void {
    this.owed += cost;
    if (this.owed >= this.batch || this.held + this.owed >= this.limit) this.returnCredit();
  }

  private returnCredit(): void {
    if (this.owed === 0) return;
    this.peer.send(Kind.Credit, this.lane, this.owed, 0);
    this.owed = 0;
    this.batch = Math.min(8 * this.batch, this.limit >> 2);
  }

  private resume(): void {
    if (this.credit > 0) this.peer.schedule(this);
  }
}

interface LongMessage {
  /** False while it needs another turn. */
  readonly settled: boolean;
  /** False if it has to wait for the transport, and keeps its turn. */
  takeTurn(): boolean;
}

/** Long messages that take turns on one peer, at a cost that does not grow with their number. */
export class Turns implements Outgoing {
  private readonly messages = new Queue<LongMessage>();

  constructor(private readonly peer: Peer) {}

  add(message: LongMessage): void {
    this.messages.push(message);
    if (this.messages.length === 1 && !this.pump()) this.peer.schedule(this);
  }

  pump(): boolean {
    'no inline';
    const message = this.messages.peek();
    if (message === undefined) return true;
    if (!message.takeTurn()) return false;
    this.messages.shift();
    if (!message.settled) this.messages.push(message);
    // Finishing and being scheduled anew counts as progress, even if this one failed unsent.
    if (this.messages.length > 0) this.peer.schedule(this);
    return true;
  }
}
