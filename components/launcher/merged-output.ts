import type { Writable } from 'node:stream';
import { NEWLINE } from './line-buffer';

/** Writes several ranks' output to one stream so that no two ranks share a line. */
export class MergedOutput {
  private unfinishedBy: number | null = null;

  constructor(
    private readonly destination: Writable,
    private readonly label: boolean,
  ) {}

  write(rank: number, lines: Buffer): void {
    const continues = this.unfinishedBy === rank;
    if (this.unfinishedBy !== null && !continues) this.destination.write('\n');
    this.unfinishedBy = lines.at(-1) === NEWLINE ? null : rank;
    if (!this.label) {
      this.destination.write(lines);
      return;
    }
    // latin1 maps bytes to characters one to one, so output in any encoding survives.
    const labelled = lines.toString('latin1').replace(/\n(?!$)/g, `\n[${rank}] `);
    this.destination.write(continues ? labelled : `[${rank}] ${labelled}`, 'latin1');
  }
}
