const MAX_WARNINGS = 16;

/** Says why callers were turned away. Strangers can cause that, so each reason is given once, and only a few in all. */
export class RefusalLog {
  private readonly reasons = new Set<string>();

  constructor(private readonly warn: (message: string) => void) {}

  /** `label` is how `problem` names the caller. */
  add(problem: string, label: string): void {
    const reason = problem.replaceAll(label, '');
    if (this.reasons.has(reason) || this.reasons.size === MAX_WARNINGS) return;
    this.reasons.add(reason);
    this.warn(`turned a caller away: ${problem}`);
  }
}
