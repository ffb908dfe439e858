import { createHmac, timingSafeEqual } from 'node:crypto';

/** How the members of a namespace prove who they are to each other: by signing both ranks with its secret. */
export class Greetings {
  /** Starts every greeting meant for this member, so that a runtime with many namespaces checks one proof at most. */
  private readonly prefix: string;

  constructor(
    private readonly secret: string,
    private readonly rank: number,
    private readonly size: number,
  ) {
    this.prefix = this.prefixOf(rank);
  }

  /** What this member presents to another. */
  to(rank: number): string {
    return this.between(this.rank, rank);
  }

  /** The member that presents `greeting`, or null for anybody else. */
  senderOf(greeting: unknown): number | null {
    if (typeof greeting !== 'string' || !greeting.startsWith(this.prefix)) return null;
    const rank = parseInt(greeting.slice(this.prefix.length));
    if (!(rank >= 0 && rank < this.size)) return null;
    const [given, expected] = [Buffer.from(greeting), Buffer.from(this.between(rank, this.rank))];
    return given.length === expected.length && timingSafeEqual(given, expected) ? rank : null;
  }

  private between(from: number, to: number): string {
    return `${this.prefixOf(to)}${from}:${this.sign(`${from}>${to}`)}`;
  }

  private prefixOf(rank: number): string {
    return `${this.sign(`door ${rank}`).slice(0, 16)}:`;
  }

  private sign(text: string): string {
    return createHmac('sha256', this.secret).update(text).digest('base64url');
  }
}
