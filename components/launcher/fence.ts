import type { Writable } from 'node:stream';
import { encodeMessage } from '../../framework/contracts/launcher';

type Values = Readonly<Record<string, string>>;

/** The barrier of `init()`, which gives every rank the values that the others have put. */
export class Fence {
  readonly members = new Map<number, Writable>();
  private readonly arrived = new Map<number, Values>();
  private lost: number | null = null;

  constructor(private readonly size: number) {}

  arrive(rank: number, values: Values): void {
    this.arrived.set(rank, values);
    this.settle();
  }

  /** From now on the barrier can never be passed. */
  lose(rank: number): void {
    this.lost ??= rank;
    this.settle();
  }

  hasArrived(rank: number): boolean {
    return this.arrived.has(rank);
  }

  /** Those whom somebody is waiting for. */
  absent(): number[] {
    return this.arrived.size === 0 ? [] : [...Array(this.size).keys()].filter((rank) => !this.arrived.has(rank));
  }

  private settle(): void {
    const { lost, arrived, size } = this;
    if (lost === null && arrived.size < size) return;
    const valuesByRank = () => Array.from({ length: size }, (_, rank) => arrived.get(rank)!);
    const reply = Buffer.from(
      encodeMessage(lost === null ? { type: 'fenced', values: valuesByRank() } : { type: 'fence-failed', lost }),
    );
    for (const rank of arrived.keys()) this.members.get(rank)!.write(reply);
    arrived.clear();
  }
}
