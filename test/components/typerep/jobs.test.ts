import { runJob } from '../../support/job';

const nodeArgs = ['--disallow-code-generation-from-strings'];

test('interpreted takes over where code generation is forbidden', async () => {
  const { results } = await runJob({ size: 1, nodeArgs }, ({ runtime, rankwire: { types } }) => {
    const type = types.vector({ count: 50_000, blockLength: 1, stride: 2, of: types.int32 });
    const packed = new Int32Array(50_000);
    runtime.typerep.pack(
      Int32Array.from({ length: 100_000 }, (_, i) => i),
      packed,
      { type },
    );
    return { correct: packed.every((value, i) => value === 2 * i), loops: runtime.stats().typerep_compiled_loops };
  });
  expect(results).toEqual([{ correct: true, loops: undefined }]);
});

test('asking for compiled there is an error that says why', async () => {
  const { results } = await runJob({ size: 1, nodeArgs, init: false }, ({ rankwire }) =>
    rankwire.init({ params: { typerep: 'compiled' } }).catch(({ code, message }) => ({ code, message })),
  );
  expect(results).toEqual([{ code: 'UNAVAILABLE', message: expect.stringContaining('forbids code generation') }]);
});

test("a copy's bare count means the source's elements in the target too", async () => {
  await runJob({ size: 1 }, ({ runtime: { typerep }, assert }) => {
    const [untyped, wide] = [new ArrayBuffer(24), new Float64Array(1)];
    assert.equal(typerep.copy(Float64Array.of(1, 2, 3), untyped, { count: 2 }), 16);
    assert.deepEqual([...new Float64Array(untyped)], [1, 2, 0]);
    assert.equal(typerep.copy(new Uint8Array(untyped), wide, { count: 8 }), 8);
    assert.equal(wide[0], 1);
  });
});
