export const NEWLINE = 0x0a;
const LONGEST_LINE = 1 << 20;

/** Regroups a byte stream into runs of whole lines. A line of over 1 MiB is passed on in pieces. */
export class LineBuffer {
  private held: Buffer[] = [];
  private heldBytes = 0;

  constructor(private readonly deliver: (lines: Buffer) => void) {}

  push(bytes: Buffer): void {
    const end = bytes.lastIndexOf(NEWLINE) + 1;
    if (end > 0) {
      this.hold(bytes.subarray(0, end));
      this.flush();
    }
    this.hold(bytes.subarray(end));
    if (this.heldBytes > LONGEST_LINE) this.flush();
  }

  flush(): void {
    const bytes = Buffer.concat(this.held);
    this.held = [];
    this.heldBytes = 0;
    if (bytes.length > 0) this.deliver(bytes);
  }

  private hold(bytes: Buffer): void {
    this.held.push(bytes);
    this.heldBytes += bytes.length;
  }
}
