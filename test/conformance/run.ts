import { ConformanceSuite, type ConformanceOptions, type ScenarioResult } from './suite';

export interface RunOptions extends ConformanceOptions {
  /** Stops at the first failure. */
  readonly bail?: boolean;
  readonly onResult?: (result: ScenarioResult) => void;
}

export interface ConformanceReport {
  /** Something passed, and nothing failed. */
  readonly ok: boolean;
  readonly passed: readonly ScenarioResult[];
  readonly failed: readonly ScenarioResult[];
  readonly skipped: readonly ScenarioResult[];
}

function reportOf(results: readonly ScenarioResult[]): ConformanceReport {
  const [passed, failed, skipped] = ['passed', 'failed', 'skipped'].map((wanted) =>
    results.filter(({ status }) => status === wanted),
  );
  return { ok: passed.length > 0 && failed.length === 0, passed, failed, skipped };
}

/** Runs the whole suite on real processes. */
export async function runConformance(options: RunOptions): Promise<ConformanceReport> {
  const suite = new ConformanceSuite(options);
  const results: ScenarioResult[] = [];
  const record = (result: ScenarioResult) => {
    results.push(result);
    options.onResult?.(result);
  };
  const failure = (name: string) => (error: Error) => {
    record({ name, status: 'failed', reason: error.message, milliseconds: 0 });
  };
  await suite
    .attributes()
    .then(async () => {
      for (const name of suite.names) {
        record(await suite.run(name));
        if (options.bail && results.at(-1)?.status === 'failed') break;
      }
    }, failure('job: starts on the transport under test'))
    .finally(() => suite.close().catch(failure('job: closes and exits')));
  return reportOf(results);
}
