import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runJob } from '../support/job';
import { ROOT } from '../support/launchers';

const RELEASED = join(ROOT, 'test/released');
const parameters = readFileSync(join(RELEASED, 'parameters.jsonl'), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

// The file names a package, which is looked for from the working directory.
const cwd = mkdtempSync(join(tmpdir(), 'rankwire-site-'));
mkdirSync(join(cwd, 'node_modules'));
symlinkSync(join(ROOT, 'dist/test/released/slru-mrcache/src'), join(cwd, 'node_modules/rankwire-slru-mrcache'));
afterAll(() => rmSync(cwd, { recursive: true }));

const site = { cwd, env: { RANKWIRE_SYSCONFDIR: RELEASED } };

/** What `inspect` reports of the released parameters, for each of these tables on top of the released file. */
async function inspectWith(tables: object[]) {
  const { results, ranks } = await runJob(
    { ...site, size: 1, init: false, input: tables },
    async ({ rankwire, input }) => {
      const reports = [];
      for (const params of input) reports.push((await rankwire.inspect({ params })).params);
      return reports;
    },
  );
  expect(ranks[0].stderr).toBe('');
  return results[0].map((report) => Object.fromEntries(report.map((each) => [each.name, each])));
}

/** A table for each place in the parameters' lists, so that together they use every item. */
function tablesOf(list: 'limits' | 'synonyms', settingOf: (parameter, item: string) => [string, unknown]) {
  const longest = Math.max(...parameters.map((parameter) => parameter[list]?.length ?? 0));
  return Array.from({ length: longest }, (_, place) => {
    const users = parameters.filter((parameter) => parameter[list]?.[place]);
    return { users, table: Object.fromEntries(users.map((user) => settingOf(user, user[list][place]))) };
  });
}

it('reads a file that sets every released parameter as the release read it', async () => {
  const [report] = await inspectWith([{}]);
  expect(parameters).toHaveLength(122);
  for (const { name, value } of parameters) {
    expect(report[name]).toMatchObject({ name, value, source: expect.stringMatching(/-file$/) });
  }
});

it('runs a job under that file, and obeys it', async () => {
  const { results, ranks } = await runJob({ ...site, size: 3 }, async ({ world, rank }) => {
    const data = new Float64Array(100_000).fill(rank + 1);
    await world.allreduce(data, { op: 'sum' });
    const { name, mrcache, attributes } = world.transportTo((rank + 1) % 3);
    return [data.at(-1), name, mrcache, attributes.eagerLimit, attributes.maxFragment];
  });
  expect(results).toEqual(Array(3).fill([6, 'shm', 'tree', 32768, 32768]));
  expect(ranks.map(({ stderr }) => stderr).join('')).toBe('');
});

it('knows each released synonym', async () => {
  const rounds = tablesOf('synonyms', ({ value }, synonym) => [synonym, value]);
  const reports = await inspectWith(rounds.map(({ table }) => table));
  rounds.forEach(({ users }, round) => {
    for (const { name, value } of users) expect(reports[round][name]).toMatchObject({ name, value, source: 'program' });
  });
});

it('accepts the least and the most of each released range, and each released choice', async () => {
  const rounds = tablesOf('limits', ({ name }, limit) => [name, limit]);
  const { results } = await runJob({ size: 1, init: false, input: rounds }, async ({ rankwire, input }) => {
    for (const { table } of input) await (await rankwire.init({ params: table, job: false })).close();
    return input.length;
  });
  expect(results).toEqual([4]);
});
