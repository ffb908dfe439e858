import assert from 'node:assert/strict';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { ANY_SOURCE, ANY_TAG, types } from '../../index';
import type { AsyncWaitOptions, Communicator, ErrorCode, Layout, Runtime, Status, Window } from '../../index';
import { assertBytes, KiB, largeSize, outcomeOf, pattern, range, seededRandom } from './tools';

type Random = (below: number) => number;

const MESSAGES_PER_PAIR = 12;
const TAGS = 3;
/** A sender's last message of a round. Only a wildcard takes it, so all its earlier ones have been matched by then. */
const END_TAG = TAGS;
const SLOT_BYTES = 96 * KiB;
const COUNTER_BYTES = 8;
const ROUNDS_PER_WINDOW = 16;

interface Planned {
  readonly tag: number;
  readonly size: number;
  readonly seed: number;
}

interface Posted {
  readonly tag: number;
  readonly from: number;
  readonly into: Uint8Array;
  readonly block: number;
  readonly outcome: Promise<ErrorCode | 'ok'>;
  status?: Status;
}

/**
 * Random traffic among all ranks, a round at a time. What each rank sends follows from the seed, so its receiver can
 * work out by the rules of matching what every receive should hold. Which operations are cancelled is up to timing.
 */
export class Workload {
  readonly totals = { rounds: 0, messages: 0, bytes: 0, cancelled: 0, puts: 0 };
  private readonly world: Communicator;
  private readonly ceilings: readonly number[];
  private readonly canBlock: boolean;
  private readonly random: Random;
  private window!: Window;
  private expectedPart!: Uint8Array;

  constructor(
    private readonly runtime: Runtime,
    private readonly seed: number,
  ) {
    this.world = runtime.world.dup();
    const { attributes } = this.world.transportTo((this.world.rank + 1) % this.world.size);
    this.ceilings = [64, 64, 2 * KiB, 2 * attributes.eagerLimit + 2, 2 * largeSize(attributes)];
    this.canBlock = !attributes.capabilities.includes('eventLoop');
    this.random = this.randomFor(-1, this.world.rank);
  }

  /** Goes on until `goOn` returns false on some rank. */
  async run(goOn: () => boolean): Promise<void> {
    for (let more = true; more;) {
      await this.openWindow();
      for (let round = 0; more && round < ROUNDS_PER_WINDOW; round++) more = await this.round(goOn());
      await this.window.close();
    }
  }

  private async round(goOn: boolean): Promise<boolean> {
    const { world } = this;
    const ranks = range(world.size);
    const [sent, posted] = await Promise.all([
      Promise.all(ranks.map((to) => this.sendAll(to))),
      this.receiveAll(),
      ...ranks.map((to) => this.putAndGet(to)),
    ]);
    const report = Uint8Array.from([...sent.flat(), Number(goOn)]);
    const into = new Uint8Array(world.size * report.length);
    await world.allgather(report, { into });
    const reports = ranks.map((rank) => into.subarray(rank * report.length, (rank + 1) * report.length));
    await this.checkReceives(posted, (from, index) => reports[from][world.rank * MESSAGES_PER_PAIR + index] === 1);
    this.checkWindow();
    await this.pause();
    if (this.canBlock && this.random(2)) world.barrierSync();
    else await world.barrier();
    this.totals.rounds++;
    return reports.every((each) => each.at(-1) === 1);
  }

  /** Gives 1 for each message that went, and 0 for each that was cancelled. */
  private async sendAll(to: number): Promise<number[]> {
    const sends = [];
    for (const { tag, size, seed } of this.messagesOf(this.world.rank, to)) {
      const block = this.random(4) === 0 ? ([64, 8, 3, 1].find((each) => size % each === 0) as number) : 0;
      const bytes = spread(pattern(size, seed), block, size);
      const isShared = this.random(3) === 0;
      const data = isShared ? this.runtime.alloc(bytes.length) : bytes;
      data.set(bytes);
      const send = this.world.send(data, { to, tag, ...layoutOf(block, size), ...this.cancellation() });
      sends.push(outcomeOf(send).finally(() => (isShared ? this.runtime.free(data) : data.fill(0))));
      await this.pause();
    }
    const outcomes = await Promise.all(sends);
    await this.world.send(new Uint8Array(0), { to, tag: END_TAG });
    return outcomes.map((outcome) => Number(this.succeeded(outcome)));
  }

  /** Posts receives of every sort until each sender's last message has come, and takes back those that remain. */
  private async receiveAll(): Promise<Posted[]> {
    const { world, random } = this;
    const posted: Posted[] = [];
    const leftovers = new AbortController();
    let sweep = new AbortController();
    let ended = 0;
    const post = (from: number, tag: number, wait: AsyncWaitOptions) => {
      const block = random(4) === 0 ? [64, 8, 3][random(3)] : 0;
      const room = Math.ceil(this.ceiling / (block || 1)) * (block || 1);
      const into = new Uint8Array(block ? 2 * room : room);
      const receive = world.recv(into, { from, tag, ...layoutOf(block, room), ...wait }).then((status) => {
        entry.status = status;
        if (status.tag === END_TAG && ++ended === world.size) sweep.abort();
      });
      const entry: Posted = { from, tag, into, block, outcome: outcomeOf(receive) };
      posted.push(entry);
      return entry.outcome;
    };
    while (ended < world.size) {
      for (let more = random(4); more > 0; more--) {
        const from = random(3) ? random(world.size) : ANY_SOURCE;
        void post(from, random(3) ? random(TAGS) : ANY_TAG, { signal: leftovers.signal, ...this.cancellation() });
      }
      sweep = new AbortController();
      this.succeeded(await post(ANY_SOURCE, ANY_TAG, { signal: sweep.signal }));
      await this.pause();
    }
    leftovers.abort();
    await Promise.all(posted.map(({ outcome }) => outcome));
    return posted;
  }

  /** The model: in the order posted, a receive holds the oldest message of its sender that fits it and is still there. */
  private async checkReceives(posted: Posted[], went: (from: number, index: number) => boolean): Promise<void> {
    const remaining = range(this.world.size).map((from) => [
      ...this.messagesOf(from, this.world.rank).filter((_, index) => went(from, index)),
      { tag: END_TAG, size: 0, seed: 0 },
    ]);
    for (const { from, tag, into, block, outcome, status } of posted) {
      const what = `${this.place}: the receive from ${from} with tag ${tag}`;
      if (!this.succeeded(await outcome)) {
        assertBytes(into, new Uint8Array(into.length), `${what}, which was cancelled,`);
        continue;
      }
      const source = from === ANY_SOURCE ? status!.source : from;
      const index = remaining[source].findIndex((message) => tag === ANY_TAG || message.tag === tag);
      assert(index >= 0, `${what} got a message that was not sent, or got one twice`);
      const [message] = remaining[source].splice(index, 1);
      assert.deepEqual(status, { source, tag: message.tag, bytes: message.size }, `${what} got the wrong message`);
      assertBytes(into, spread(pattern(message.size, message.seed), block, into.length / (block ? 2 : 1)), what);
      this.totals.messages++;
      this.totals.bytes += message.size;
    }
    assert.deepEqual(remaining.flat(), [], `${this.place}: messages were lost`);
  }

  private async openWindow(): Promise<void> {
    const bytes = COUNTER_BYTES + this.world.size * SLOT_BYTES;
    this.expectedPart = new Uint8Array(bytes);
    this.window = await (this.random(2)
      ? this.world.allocateWindow(bytes)
      : this.world.createWindow(new Uint8Array(bytes)));
  }

  private async putAndGet(to: number): Promise<void> {
    const { offset, data } = this.putOf(this.world.rank, to);
    await this.pause();
    await Promise.all([this.window.put(data, { to, offset }), this.window.fetchAdd(1n, { at: to })]);
    const into = new Uint8Array(data.length);
    await this.window.get(into, { from: to, offset });
    assertBytes(into, data, `${this.place}: the get from ${to}`);
    this.totals.puts++;
  }

  private checkWindow(): void {
    const { expectedPart, world } = this;
    new BigInt64Array(expectedPart.buffer, 0, 1)[0] += BigInt(world.size);
    for (const { offset, data } of range(world.size).map((from) => this.putOf(from, world.rank))) {
      expectedPart.set(data, offset);
    }
    assertBytes(this.window.local, expectedPart, `${this.place}: the window`);
  }

  private messagesOf(from: number, to: number): Planned[] {
    const [random, ceiling] = [this.randomFor(this.totals.rounds, from, to), this.ceiling];
    return range(MESSAGES_PER_PAIR).map(() => ({
      tag: random(TAGS),
      size: random(1 + (random(2) ? ceiling : ceiling >> random(12))),
      seed: random(2 ** 20),
    }));
  }

  private putOf(from: number, to: number) {
    const random = this.randomFor(this.totals.rounds, from, to, 0);
    const data = pattern(random(SLOT_BYTES >> random(14)), random(2 ** 20));
    return { data, offset: COUNTER_BYTES + from * SLOT_BYTES + random(SLOT_BYTES - data.length) };
  }

  /** The longest message of this round. */
  private get ceiling(): number {
    return this.ceilings[this.randomFor(this.totals.rounds)(this.ceilings.length)];
  }

  private get place(): string {
    return `seed ${this.seed}, round ${this.totals.rounds}, rank ${this.world.rank}`;
  }

  private randomFor(...keys: number[]): Random {
    const mix = (hash: number, key: number) => Math.imul(hash ^ (hash >>> 15) ^ key, 0x85ebca6b) + 1;
    return seededRandom([...keys, keys.length].reduce(mix, this.seed));
  }

  private cancellation(): AsyncWaitOptions {
    const choice = this.random(10);
    if (choice > 1) return {};
    if (choice === 1) return { timeout: this.random(3) };
    const controller = new AbortController();
    void this.pause(8).then(() => controller.abort());
    return { signal: controller.signal };
  }

  /** Mostly none, and now and then long enough for everybody to fall asleep. */
  private async pause(rarity = 60): Promise<void> {
    const choice = this.random(rarity);
    if (choice === 0) await setTimeout(1 + this.random(4));
    else if (choice < 5) await setImmediate();
  }

  private succeeded(outcome: ErrorCode | 'ok'): boolean {
    assert.match(outcome, /^(ok|TIMEOUT|ABORTED)$/, `${this.place}: an operation failed with ${outcome}`);
    if (outcome !== 'ok') this.totals.cancelled++;
    return outcome === 'ok';
  }
}

/** `room` bytes in blocks, each followed by a gap of its own length. A block of 0 stands for contiguous data. */
function layoutOf(block: number, room: number): Layout {
  if (block === 0) return {};
  const type = types.vector({ count: room / block, blockLength: block, stride: 2 * block, of: types.uint8 });
  return { type, count: 1 };
}

/** A buffer of that layout, which starts with `bytes` and is otherwise zero. */
function spread(bytes: Uint8Array, block: number, room: number): Uint8Array {
  const buffer = new Uint8Array(block ? 2 * room : room);
  if (block === 0) buffer.set(bytes);
  else for (let index = 0; index < bytes.length; index++) buffer[2 * index - (index % block)] = bytes[index];
  return buffer;
}
