/**
 * `describeIf(missing)` is `describe` when `missing` is falsy. Otherwise `missing` says what this machine lacks: the
 * block is skipped with that reason, or fails in CI, where everything but a real GPU must be installed.
 */
export function describeIf(missing: string | false | null | undefined) {
  if (!missing) return describe;
  return (name: string, body: () => void) => {
    if (!process.env.CI) {
      process.stderr.write(`SKIPPED ${name}: ${missing}\n`);
      return describe.skip(`${name} (${missing})`, body);
    }
    describe(name, () => {
      it('has what it needs', () => expect(missing).toBeFalsy());
    });
  };
}
