import { runJob } from '../../support/job';

it('every public call refuses a wrong argument by name, and any call after close with CLOSED', async () => {
  const { results } = await runJob(
    { size: 1 },
    async ({ runtime, world, rankwire: { init, types, RankwireError } }) => {
      const outOfBounds = new DataView(new ArrayBuffer(8, { maxByteLength: 8 }), 4, 4);
      outOfBounds.buffer.resize(0);
      const NOT_NUMBERS = [NaN, '1', {}, [], true, Symbol('wrong'), () => {}, outOfBounds];
      const WRONG = {
        integer: [...NOT_NUMBERS, 0.5, 2 ** 60, -(2 ** 60), -Infinity, 1n],
        rank: [...NOT_NUMBERS, 0.5, -2, 1, 2 ** 32, 0n],
        timeout: [...NOT_NUMBERS, -1],
        word: [...NOT_NUMBERS, 0.5, 2 ** 32, 2n ** 64n],
        object: [1, 'text', {}, true, Symbol('wrong'), outOfBounds, new Proxy(new Uint8Array(8), {})],
        text: [1, '', {}, true],
      };
      const KINDS = {
        rank: ['to', 'from', 'at', 'root', 'rank', 'start'],
        timeout: ['timeout'],
        word: ['value', 'expected'],
        object: ['data', 'into', 'type', 'targetType', 'of', 'op', 'fields', 'signal', 'displacements', 'sizes'],
        text: ['token', 'host'],
      };
      const wrongFor = (name) => WRONG[Object.keys(KINDS).find((kind) => KINDS[kind].includes(name)) ?? 'integer'];
      const bytes = () => new Int32Array(2);
      const [of, wait] = [types.int32, { timeout: 5000 }];
      const layout = { type: of, count: 2, base: 0 };
      const target = { offset: 0, targetType: of, targetCount: 2, ...layout, ...wait };
      const window = await world.allocateWindow(64);
      const listener = await runtime.listen({ port: 0 });

      // Each row: the object, its method, the positional arguments by name, and the options. All as given are right.
      const twinned = [
        [world, 'send', { data: bytes() }, { to: 0, tag: 0, ...layout, ...wait }],
        [world, 'recv', { into: bytes() }, { from: 0, tag: 0, ...layout, ...wait }],
        [world, 'recvMessage', {}, { from: 0, tag: 0, maxBytes: 8, ...wait }],
        [world, 'probe', {}, { from: 0, tag: 0, ...wait }],
        [world, 'barrier', {}, wait],
        [world, 'broadcast', { data: bytes() }, { root: 0, ...layout, ...wait }],
        [world, 'reduce', {}, { root: 0, op: 'sum', into: bytes(), ...wait }, bytes()],
        [world, 'allreduce', {}, { op: 'sum', into: bytes(), ...layout, ...wait }, bytes()],
        [world, 'gather', { data: bytes() }, { root: 0, into: bytes(), ...wait }],
        [world, 'scatter', { data: bytes() }, { root: 0, into: bytes(), ...wait }],
        [world, 'allgather', { data: bytes() }, { into: bytes(), ...wait }],
        [world, 'alltoall', { data: bytes() }, { into: bytes(), ...wait }],
        [world, 'split', {}, { color: 0, key: 0, ...wait }],
        [world, 'allocateWindow', { bytes: 8 }, wait],
        [world, 'createWindow', { data: bytes() }, wait],
        [window, 'put', { data: bytes() }, { to: 0, ...target }],
        [window, 'get', { into: bytes() }, { from: 0, ...target }],
        [window, 'put', { data: bytes() }, { to: 0, offset: 0 }],
        [window, 'fetchAdd', { value: 1 }, { at: 0, offset: 0 }],
        [window, 'swap', { value: 1 }, { at: 0, offset: 0, ...wait }],
        [window, 'compareSwap', { expected: 0, value: 1 }, { at: 0, offset: 0 }],
        [window, 'flush', {}, { to: 0, ...wait }],
        [window, 'fence', {}, wait],
      ];
      const needOpen = [
        ...twinned.map(([self, method, given, options, ...first]) => [
          self,
          method,
          given,
          { ...options, signal: undefined },
          ...first,
        ]),
        ...twinned.map(([self, method, ...rest]) => [self, `${method}Sync`, ...rest]),
        [world, 'peek', {}, { from: 0, tag: 0 }],
        [world, 'transportTo', { rank: 0 }],
        [world, 'strided', {}, { start: 0, stride: 1, size: 1 }],
        [runtime, 'alloc', { bytes: 8 }],
        [runtime, 'listen', {}, { port: 0, host: '127.0.0.1', token: 'secret' }],
        [
          runtime,
          'connect',
          {},
          { port: listener.port, host: '127.0.0.1', token: 'secret', signal: undefined, ...wait },
        ],
        [listener, 'accept', {}, { signal: undefined, ...wait }],
      ];
      const others = [
        [window, 'sizeAt', { rank: 0 }],
        [window, 'close', {}, wait],
        [runtime, 'free', { data: runtime.alloc(8) }],
        [runtime, 'close', {}, wait],
        [runtime.typerep, 'pack', {}, { ...layout, packedOffset: 0 }, bytes(), bytes()],
        [runtime.typerep, 'unpack', {}, { ...layout, packedOffset: 0 }, bytes(), bytes()],
        [types, 'contiguous', {}, { count: 1, of }],
        [types, 'vector', {}, { count: 1, blockLength: 1, stride: 1, of }],
        [types, 'indexedBlock', {}, { blockLength: 1, displacements: [0], of }],
        [types, 'struct', {}, { fields: [{ offset: 0, of }] }],
        [types, 'resized', {}, { lowerBound: 0, extent: 4, of }],
        [types, 'subarray', {}, { sizes: [2], of }],
      ];

      const faults = [];
      let calls = 0;
      async function expectRefusal([self, method, given, options, ...first], codes, name = '', change = {}) {
        const changed = (object) => (name in object ? { ...object, ...change } : object);
        const args = [...first, ...Object.values(changed(given)), ...(options ? [changed(options)] : [])];
        const error = await (async () => self[method](...args))().then(
          () => 'success',
          (thrown) => thrown,
        );
        calls++;
        if (error instanceof RankwireError && codes.includes(error.code) && error.message.includes(name)) return;
        faults.push(`${method} with ${name} = ${typeof change[name]}: ${error}`);
      }
      for (const row of [...needOpen, ...others]) {
        for (const name of Object.keys({ ...row[2], ...row[3] })) {
          for (const wrong of wrongFor(name)) {
            await expectRefusal(row, ['INVALID_ARGUMENT', 'OUT_OF_BOUNDS'], name, { [name]: wrong });
          }
        }
      }
      for (const name of ['job', 'components', 'frameworks', 'params']) {
        const row = [{ init }, 'init', {}, { job: false, [name]: undefined }];
        for (const wrong of [1, 'text'])
          await expectRefusal(row, ['INVALID_ARGUMENT', 'INVALID_PARAM'], name, { [name]: wrong });
      }

      await runtime.close();
      for (const row of needOpen) await expectRefusal(row, ['CLOSED']);
      await Promise.all([window.close(), window.close(), listener.close(), runtime.close()]);
      return { faults, calls };
    },
  );
  expect(results[0].faults).toEqual([]);
  expect(results[0].calls).toBeGreaterThan(2000);
});

it('what is past a stated limit is refused, and what is at it works', async () => {
  await runJob({ size: 1 }, async ({ runtime, world, rankwire: { init, launch, types }, assert, require }) => {
    const refusal = (message) => ({ code: /^INVALID_/, message });
    await world.send(new Uint8Array(1), { to: 0, tag: 2 ** 31 - 1 });
    assert.equal((await world.recvMessage()).tag, 2 ** 31 - 1);
    await assert.rejects(world.send(new Uint8Array(1), { to: 0, tag: 2 ** 31 }), refusal(/2147483647/));
    await assert.rejects(launch({ size: 4097 }), refusal(/4096/));
    assert.throws(() => runtime.alloc(require('node:buffer').constants.MAX_LENGTH + 1), refusal(/bytes/));

    let type = types.uint8;
    for (let depth = 0; depth < 127; depth++) type = types.contiguous({ count: 1, of: type });
    assert.equal(runtime.typerep.pack(Uint8Array.of(1), new Uint8Array(1), { type, count: 1 }), 1);
    const deepen = (of) => types.contiguous({ count: 1, of });
    assert.throws(() => deepen(deepen(type)), refusal(/128 levels/));

    const file = `${process.argv[2]}/large.conf`;
    require('node:fs').writeFileSync(file, '#'.repeat(2 ** 20 + 1));
    await assert.rejects(init({ job: false, params: { param_files: file } }), refusal(/large\.conf/));
  });
});
