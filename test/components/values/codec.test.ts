import { runJob } from '../../support/job';

// In a process of its own, since jest's globals are another realm's than those that V8 deserializes into.
it('a value comes back equal whatever arrays it holds, and a damaged one gives MISMATCH or some value', async () => {
  await runJob({ size: 1 }, async ({ world, assert, require }) => {
    const fc = require('fast-check');
    const toSelf = { to: 0 };
    const Views = [Uint8Array, Int16Array, Float32Array, Float64Array, BigInt64Array, DataView, Buffer];
    const view = fc
      .tuple(fc.constantFrom(...Views), fc.constantFrom(0, 1, 9, 2047, 2048, 16383, 16385, 70_001), fc.nat(255))
      .map(([View, length, seed]) => {
        const { buffer } = new Uint8Array(8 * length + 8).fill(seed).fill(1, 0, 17);
        return View === Buffer ? Buffer.from(buffer, 3, length) : new View(buffer, 8, length);
      });
    const anything = fc.anything({ withBigInt: true, withDate: true, withMap: true, withSet: true, maxDepth: 2 });
    const values = fc.array(fc.oneof(view, anything), { maxLength: 5 });
    const pass = async (send, receive) => (await Promise.all([send, receive]))[1];

    const arrivesWhole = fc.asyncProperty(values, async (value) => {
      const { value: clone } = await pass(world.sendValue([value, value[0]], toSelf), world.recvValue());
      assert.deepEqual(clone[0], value);
      assert.equal(clone[1], clone[0][0]);
    });
    await fc.assert(arrivesWhole, { seed: 1, numRuns: 150 });

    const failsAlone = fc.asyncProperty(values, fc.nat(), fc.integer({ min: 1, max: 255 }), async (value, at, mask) => {
      const { data } = await pass(world.sendValue(value, toSelf), world.recvMessage());
      const cut = data.subarray(0, at % data.length);
      await assert.rejects(pass(world.send(cut, toSelf), world.recvValue()), { code: 'MISMATCH' });
      data[at % Math.min(data.length, 64)] ^= mask;
      await pass(world.send(data, toSelf), world.recvValue()).catch((error) => assert.equal(error.code, 'MISMATCH'));
    });
    await fc.assert(failsAlone, { seed: 2, numRuns: 300 });

    const small = await pass(world.sendValue(Buffer.from('abc'), toSelf), world.recvValue());
    assert.equal(small.value.buffer.byteLength, 3);
    const refused = [new SharedArrayBuffer(1), new Blob([]), require('node:crypto').createSecretKey('k'), Symbol()];
    for (const value of refused) await assert.rejects(world.sendValue(value, toSelf), { code: 'INVALID_ARGUMENT' });
  });
});
