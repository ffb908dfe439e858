const assert = require('node:assert/strict');
const { test } = require('node:test');
const { runConformance } = require('rankwire/conformance');

test('ring conforms', async () => {
  const { ok, failed } = await runConformance({
    transport: 'shm',
    collectives: 'ring',
    packages: [require.resolve('..')],
  });
  assert.deepEqual(failed, []);
  assert.ok(ok);
});
