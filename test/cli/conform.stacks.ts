import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import type * as Kit from '../conformance';
import { SLRU_MRCACHE, TCP_TRANSPORT } from '../support/examples';

const ROOT = join(__dirname, '../..');
const { runConformance }: typeof Kit = require('../../dist/test/conformance');

function conform(...args: string[]) {
  return spawnSync(process.execPath, ['dist/cli/main.js', 'conform', ...args], { cwd: ROOT, encoding: 'utf8' });
}

function runFaulty(fault: string, filter: RegExp, timeout?: number) {
  const packages = [join(ROOT, 'test/doubles/faulty-transport.js')];
  const params = { transport_faulty_fault: fault };
  return runConformance({ transport: 'faulty', packages, params, filter, timeout, bail: true });
}

describe('the conformance suite', () => {
  const STREAM = /a stream of small messages/;
  const LIMITS = /delivery: sizes round every limit.*before/;
  const THRESHOLDS = /delivery: memory from runtime.alloc/;

  it('passes the faulty transport while it has no fault', async () => {
    const { ok, passed, failed } = await runFaulty(
      'none',
      RegExp([STREAM, LIMITS, THRESHOLDS].map((r) => r.source).join('|')),
    );
    expect({ ok, passed: passed.length, failed }).toEqual({ ok: true, passed: 3, failed: [] });
  });

  it.each([
    ['reorders', 'reorder', STREAM, /message \d+ holds/],
    ['drops', 'drop', STREAM, /message \d+ holds/],
    ['repeats', 'repeat', STREAM, /message \d+ holds/],
    ['corrupts', 'corrupt', STREAM, /message \d+ holds/],
    ['overstates its largest fragment by a byte', 'fragment', LIMITS, /bytes: 16383/],
    ['overstates a threshold by a byte', 'threshold', THRESHOLDS, /a get of 20001 bytes was not registered/],
  ])('fails a transport that %s', async (_, fault, filter, reason) => {
    const { ok, failed } = await runFaulty(fault, filter);
    expect(ok).toBe(false);
    expect(failed).toMatchObject([{ name: expect.stringMatching(filter), reason: expect.stringMatching(reason) }]);
  });

  it('turns a hang into a failure that names the scenario and the rank', async () => {
    const { failed } = await runFaulty('drop', /thousands of receives/, 1000);
    expect(failed).toMatchObject([
      { name: expect.stringMatching(/thousands/), reason: expect.stringMatching(/^hung: rank .*1 did not finish/) },
    ]);
  });

  it('fails when another transport is chosen in place of the one under test', async () => {
    const params = { transport: 'tcp,shm,self' };
    const { failed } = await runConformance({ transport: 'tcp', packages: [TCP_TRANSPORT], params });
    expect(failed).toMatchObject([{ reason: expect.stringMatching(/transport shm was chosen, not tcp/) }]);
  });
});

describe('rankwire conform', () => {
  it("tests a package's transport, and says what it skipped", () => {
    const { status, stdout } = conform(TCP_TRANSPORT, '--filter', '^sync:');
    expect(stdout).toMatch(/^transport tcp\n.*skip sync: .* \(needs Sync calls\).*ok +sync: over.*1 passed, 0 failed/s);
    expect(status).toBe(0);
  });

  it('passes the example cache, named as a component', () => {
    const args = ['--mca', 'component_packages', SLRU_MRCACHE, '--filter', '^mrcache:|runtime.alloc', '--json'];
    const { status, stdout } = conform('slru', ...args);
    expect(JSON.parse(stdout)).toMatchObject([{ framework: 'mrcache', name: 'slru', ok: true, failed: [] }]);
    expect(status).toBe(0);
  });

  it('fails a cache that returns a stale entry', () => {
    const { status, stdout } = conform('./test/doubles/stale-mrcache.js', '--bail');
    expect(stdout).toMatch(/FAIL mrcache: .*a stale hit/s);
    expect(status).toBe(1);
  });

  it('suggests a component for a name that is neither one nor a package', () => {
    const { status, stderr } = conform('shn');
    expect(stderr).toMatch(/neither a component nor a package; did you mean shm\?/);
    expect(status).toBe(1);
  });
});
