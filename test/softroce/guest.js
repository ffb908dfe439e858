// Runs the steps of the plan whose titles match the argument, and prints a line of JSON for each.
// Usage: test/softroce/with-softroce node test/softroce/guest.js [PATTERN [SCENARIOS]]
// SCENARIOS replaces the plan's choice from the provider suite: `.` runs all of it.
const { runConformance } = require('../../dist/test/conformance');
const { runChecks } = require('../support/rdma-checks');
const plan = require('./plan');

async function run({ job, suite }) {
  if (job) return runChecks(job);
  const onResult = ({ status, milliseconds, name }) => console.error(`${status} in ${milliseconds} ms: ${name}`);
  const { passed, failed } = await runConformance({ ...suite, filter: process.argv[3] ?? suite.filter, onResult });
  return { passed: passed.length, failures: failed.map(({ name, reason }) => `${name}: ${reason}`) };
}

async function main(pattern) {
  for (const [title, step] of Object.entries(plan).filter(([title]) => pattern.test(title))) {
    const start = Date.now();
    const outcome = await run(step);
    console.log(JSON.stringify({ title, seconds: (Date.now() - start) / 1000, ...outcome }));
  }
}

void main(new RegExp(process.argv[2] ?? ''));
