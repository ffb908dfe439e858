const assert = require('node:assert/strict');
const { join } = require('node:path');
const { after, test } = require('node:test');
const { ConformanceSuite } = require('rankwire/conformance');

const suite = new ConformanceSuite({ transport: 'tcp', packages: [join(__dirname, '..')] });

after(() => suite.close());

for (const name of suite.names) {
  test(name, async (t) => {
    const { status, reason } = await suite.run(name);
    if (status === 'skipped') t.skip(reason);
    else assert.equal(status, 'passed', reason);
  });
}
