import { randomBytes } from 'node:crypto';
import fc from 'fast-check';
import { init, types } from '../../../index';
import { anyDescription, build, naiveBytes } from '../../support/datatypes';
import { ACCELERATOR_CASES } from '../../support/devices';
import { describeIf } from '../../support/requires';

const failure = (code, text = '') => expect.objectContaining({ code, message: expect.stringContaining(text) });
const same = (actual, expected) => expect(Buffer.compare(actual, expected)).toBe(0);
const patterned = (length, seed) => new Uint8Array(length).map((_, i) => (i * seed + (i >> 8)) % 251);

for (const { name, missing, params } of ACCELERATOR_CASES) {
  describeIf(missing)(`device buffers on ${name}`, () => {
    let runtime, typerep;
    const open = () =>
      init({ job: false, params: { ...params(), typerep_staging_chunk: '4k', typerep_staging_transfers: 2 } });
    beforeAll(async () => ({ typerep } = runtime = await open()));
    afterAll(() => runtime.close());

    function upload(data, options?) {
      const buffer = runtime.allocDevice(data.length, options);
      typerep.copy(data, buffer);
      return buffer;
    }

    function download(buffer) {
      const data = new Uint8Array(buffer.byteLength);
      typerep.copy(buffer, data);
      return data;
    }

    it.each([0, 1, 100_001])('start zeroed and keep %d bytes, managed or not', (length) => {
      for (const managed of [false, true]) {
        const data = randomBytes(length);
        same(download(runtime.allocDevice(length, { managed })), new Uint8Array(length));
        const buffer = upload(data, { managed, accelerator: name });
        expect(buffer).toEqual({ accelerator: name, managed, byteLength: length });
        same(download(buffer), data);
      }
    });

    it('have subarrays that share their memory and stay within it', () => {
      const buffer = runtime.allocDevice(8);
      const middle = buffer.subarray(2).subarray(1, 3);
      typerep.copy(Uint8Array.of(5, 6), middle);
      expect([...download(buffer)]).toEqual([0, 0, 0, 5, 6, 0, 0, 0]);
      expect(middle.pointer - buffer.pointer).toBe(3n);
      for (const bounds of [[-1], [0, 3], [2, 1], [0.5], ['1']]) {
        expect(() => middle.subarray(...bounds)).toThrow(failure('INVALID_ARGUMENT'));
      }
      expect(() => (middle.byteLength = 100)).toThrow();
      expect(() => typerep.copy(new Uint8Array(3), middle)).toThrow(failure('TRUNCATED'));
      expect(() => typerep.pack(middle, new Uint8Array(8), { count: 3 })).toThrow(failure('OUT_OF_BOUNDS'));
    });

    it('copy between overlapping ranges as the host does', () => {
      const data = patterned(20_000, 3);
      const buffer = upload(data);
      typerep.copy(buffer.subarray(0, 19_000), buffer.subarray(5));
      typerep.copy(buffer.subarray(900), buffer);
      same(download(buffer), data.copyWithin(5, 0, 19_000).copyWithin(0, 900));
    });

    it('pack, unpack and copy any range of any layout as the naive reference does, on every leg', () => {
      const check = (description, count, head, tail) => {
        const type = build(description);
        const displacements = naiveBytes(description, count);
        const base = -displacements.reduce((a, b) => Math.min(a, b), 0);
        const length = base + displacements.reduce((a, b) => Math.max(a, b + 1), 0);
        fc.pre(length <= 2 ** 18);
        const packedOffset = head % (displacements.length + 1);
        const wanted = displacements.slice(packedOffset);
        wanted.length -= tail % (wanted.length + 1);
        const options = { type, count, base, packedOffset, maxBytes: wanted.length };
        const [data, before] = [patterned(length, 7), patterned(length, 11)];
        const packed = Uint8Array.from(wanted, (at) => data[base + at]);
        const after = before.slice();
        for (const at of wanted) after[base + at] = data[base + at];

        const source = upload(data);
        const [packedOnHost, packedOnDevice] = [new Uint8Array(packed.length), runtime.allocDevice(packed.length)];
        typerep.pack(source, packedOnHost, options);
        typerep.pack(source, packedOnDevice, options);
        same(packedOnHost, packed);
        same(download(packedOnDevice), packed);
        for (const [call, from] of [
          ['unpack', packed],
          ['unpack', packedOnDevice],
          ['copy', source],
          ['copy', data],
        ]) {
          const target = upload(before);
          typerep[call](from, target, options);
          same(download(target), after);
          runtime.free(target);
        }
        typerep.copy(source, before, options);
        same(before, after);
        [source, packedOnDevice].forEach((buffer) => runtime.free(buffer));
      };
      const cut = fc.oneof(fc.constant(0), fc.nat());
      const property = fc.property(anyDescription, fc.constantFrom(1, 2, 3, 12), cut, cut, check);
      fc.assert(property, { seed: 3, numRuns: name === 'cuda' ? 250 : 60 });
    });

    it('pack and unpack a thin layout in one kernel launch, whatever its number of blocks', () => {
      const costOf = (action) => {
        const before = runtime.stats();
        action();
        return ['typerep_kernel_launches', 'typerep_device_host_bytes'].map(
          (key) => runtime.stats()[key] - before[key],
        );
      };
      for (const count of [10, 20_000]) {
        const displacements = Array.from({ length: count }, (_, i) => 3 * ((i * 7919) % count) + (i % 2));
        const column = types.vector({ count: count / 2, blockLength: 1, stride: 2, of: types.int32 });
        for (const layout of [
          { type: types.indexedBlock({ blockLength: 1, displacements, of: types.int32 }) },
          { type: types.resized({ extent: 4, of: column }), count: 2 },
        ]) {
          const [buffer, packed] = [runtime.allocDevice(12 * count), runtime.allocDevice(4 * count)];
          expect(costOf(() => typerep.pack(buffer, packed, layout))).toEqual([1, 0]);
          expect(costOf(() => typerep.unpack(packed, buffer, layout))).toEqual([1, 0]);
        }
      }
    });

    it('let the later value win where a layout lists a byte twice', () => {
      const rows = types.vector({ count: 20, blockLength: 2, stride: 9, of: types.int16 });
      const displacements = [50, 0, 30, 7, 31, 90, 20];
      for (const layout of [
        { type: types.resized({ extent: 2, of: rows }), count: 2 },
        { type: types.indexedBlock({ blockLength: 2, displacements, of: types.int16 }) },
      ]) {
        const [packed, expected] = [patterned(160, 7), patterned(400, 3)];
        const buffer = upload(expected);
        for (const target of [buffer, expected]) typerep.unpack(packed, target, layout);
        same(download(buffer), expected);
      }
    });

    it('pack within one allocation', () => {
      const data = patterned(4000, 5);
      const buffer = upload(data);
      const type = types.vector({ count: 100, blockLength: 3, stride: 20, of: types.byte });
      typerep.pack(buffer, buffer.subarray(3000), { type });
      typerep.pack(data, data.subarray(3000), { type });
      same(download(buffer), data);
    });

    it('keep interleaved transfers apart when there are more than staging buffers', () => {
      const type = types.vector({ count: 3000, blockLength: 1, stride: 5, of: types.int32 });
      const data = patterned(60_000, 13);
      const [source, target] = [upload(data), runtime.allocDevice(data.length)];
      const columns = [0, 4, 8, 12, 16].map((base) =>
        [source, target].map((buffer) => typerep.payloadOf('data', buffer, { type, base })),
      );
      const fragment = new Uint8Array(750);
      for (let position = 0; position < type.size; position += fragment.length) {
        for (const [from, to] of columns) {
          from.read(position, fragment, 0, fragment.length);
          to.write(position, fragment, 0, fragment.length);
        }
      }
      for (const payload of columns.flat()) payload.finish();
      same(download(target), data);
    });

    it('give a payload that reads back what it wrote, in any order', () => {
      const step = fc.tuple(fc.boolean(), fc.nat(10_000), fc.oneof(fc.constant(8), fc.nat(10_000)));
      const check = (steps) => {
        const model = patterned(20_000, 3);
        const buffer = upload(model);
        const payload = typerep.payloadOf('data', buffer, {});
        for (const [writing, position, length] of steps) {
          const bytes = patterned(length + 1, position);
          payload[writing ? 'write' : 'read'](position, bytes, 1, length);
          if (writing) model.set(bytes.subarray(1), position);
          else same(bytes.subarray(1), model.subarray(position, position + length));
        }
        payload.finish();
        same(download(buffer), model);
      };
      fc.assert(fc.property(fc.array(step), check), { seed: 5, numRuns: 30 });
    });

    it('cannot be used after free, through any view', () => {
      const before = runtime.stats().accelerators_device_bytes;
      const buffer = runtime.allocDevice(64);
      const views = [buffer, buffer.subarray(8), runtime.wrapDevice(buffer.pointer + 8n, 8)];
      runtime.free(buffer);
      for (const view of views) {
        runtime.free(view);
        for (const use of [() => download(view), () => view.pointer, () => view.subarray()]) {
          expect(use).toThrow(failure('INVALID_ARGUMENT', 'freed'));
        }
      }
      expect(runtime.stats().accelerators_device_bytes).toBeLessThanOrEqual(before);
    });

    it('fail a transfer that they are freed under, and leave the next allocation alone', () => {
      const buffer = runtime.allocDevice(20_000);
      const [reader, writer] = [0, 1].map(() => typerep.payloadOf('data', buffer, {}));
      reader.read(0, new Uint8Array(10), 0, 10);
      writer.write(0, patterned(5000, 3), 0, 5000);
      runtime.free(buffer);
      const next = runtime.allocDevice(20_000);
      expect(() => reader.read(10, new Uint8Array(10), 0, 10)).toThrow(failure('INVALID_ARGUMENT', 'freed'));
      reader.finish();
      expect(() => writer.finish()).toThrow(failure('INVALID_ARGUMENT', 'freed'));
      same(download(next), new Uint8Array(20_000));
    });

    it('describe their whole allocation to a network card, and cannot be freed meanwhile', () => {
      const buffer = runtime.allocDevice(1000);
      const address = Number(buffer.pointer);
      const payload = typerep.payloadOf('data', buffer.subarray(100), { base: 10, count: 20 });
      expect(payload.region()).toMatchObject({
        address: address + 110,
        length: 20,
        allocationAddress: address,
        allocationLength: 1000,
        device: { accelerator: name, ordinal: 0 },
      });
      expect(() => runtime.free(buffer)).toThrow(failure('INVALID_ARGUMENT', 'is using'));
      payload.finish();
      runtime.free(buffer);
    });

    it('belong to one runtime, and end with it, even in mid-transfer', async () => {
      const other = await open();
      const buffer = other.allocDevice(20_000);
      expect(() => download(buffer)).toThrow(failure('INVALID_ARGUMENT', "this runtime's"));
      expect(() => runtime.free(buffer)).toThrow(failure('INVALID_ARGUMENT', "this runtime's"));
      const payload = other.typerep.payloadOf('data', buffer, {});
      payload.read(0, new Uint8Array(10), 0, 10);
      await other.close();
      expect(() => payload.read(10, new Uint8Array(10), 0, 10)).toThrow(failure('INVALID_ARGUMENT', 'freed'));
      payload.finish();
      expect(() => buffer.pointer).toThrow(failure('INVALID_ARGUMENT', 'freed'));
      expect(() => other.allocDevice(1)).toThrow(failure('CLOSED'));
      expect(() => other.wrapDevice(1n, 1)).toThrow(failure('CLOSED'));
    });

    it('refuse bad arguments by name', () => {
      const buffer = runtime.allocDevice(64);
      const refusals = [
        ['INVALID_ARGUMENT', '`bytes`', () => runtime.allocDevice(-1)],
        ['INVALID_ARGUMENT', '`managed`', () => runtime.allocDevice(1, { managed: 'yes' })],
        ['INVALID_ARGUMENT', '`accelerator`', () => runtime.allocDevice(1, { accelerator: 1 })],
        ['RESOURCE_EXHAUSTED', name, () => runtime.allocDevice(2 ** 50)],
        ['INVALID_ARGUMENT', '`pointer`', () => runtime.wrapDevice(0n, 1)],
        ['INVALID_ARGUMENT', '`pointer`', () => runtime.wrapDevice(4096n, 1)],
        ['INVALID_ARGUMENT', '`pointer`', () => runtime.wrapDevice(2n ** 64n + buffer.pointer, 1)],
        ['OUT_OF_BOUNDS', '`bytes`', () => runtime.wrapDevice(buffer.pointer + 1n, 64)],
        ['INVALID_ARGUMENT', '`stream`', () => buffer.after(-1n)],
        ['INVALID_ARGUMENT', '`data`', () => download({ ...buffer, pointer: buffer.pointer })],
        ['INVALID_ARGUMENT', '`h2h`', () => typerep.copy(buffer, new Uint8Array(64), { h2h: true })],
      ];
      for (const [code, text, call] of refusals) expect(call).toThrow(failure(code, text));
    });
  });
}
