import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import type * as Kit from '../conformance';

// Ranks run the build, so the suite that steers them must be the build's too.
const KIT = join(__dirname, '../../dist/test/conformance');
const SUITE_ENFORCES_ITS_OWN_TIMEOUTS = 3_600_000;

/** The scenarios that move data and share one job, so they take seconds. */
export const DATA_PATHS = /^(delivery|matching|windows): (?!every rank)/;

/** Calls that are made of plain messages. Once for each transport is enough for them, whatever its settings. */
export const ABOVE_MESSAGES = 'exchanges|free|borrowing|values|requests|streams|communicators';

/** Jest wants to know what is skipped before it runs anything, and cannot wait: so a child process asks. */
function lacksOf({ filter, ...options }: Kit.ConformanceOptions, names: readonly string[]): (string | null)[] {
  const script = `
    const [kit, options, names] = JSON.parse(process.argv[1]);
    const suite = new (require(kit).ConformanceSuite)(options);
    (async () => {
      const lacks = [];
      for (const name of names) lacks.push(await suite.lackOf(name).catch(() => null));
      await suite.close().catch(() => {});
      console.log(JSON.stringify(lacks));
    })();`;
  if (names.length === 0) throw new Error(`no scenario matches ${filter}`);
  const args = ['-e', script, JSON.stringify([KIT, options, names])];
  return JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8', env: process.env }));
}

/** Joins the provider suite, with a test for each scenario: `describeConformance({ transport: 'shm' })`. */
export function describeConformance(options: Kit.ConformanceOptions, title = `${options.transport} conforms`): void {
  describe(title, () => {
    const suite = new (require(KIT) as typeof Kit).ConformanceSuite(options);
    const lacks = lacksOf(options, suite.names);
    afterAll(() => suite.close());

    suite.names.forEach((name, index) => {
      if (lacks[index]) return it.skip(`${name} (needs ${lacks[index]})`, () => {});
      it(
        name,
        async () => {
          const { status, reason } = await suite.run(name);
          if (status === 'failed') throw new Error(reason);
          if (status === 'skipped') process.stderr.write(`SKIPPED ${title}, ${name}: ${reason}\n`);
        },
        SUITE_ENFORCES_ITS_OWN_TIMEOUTS,
      );
    });
  });
}
