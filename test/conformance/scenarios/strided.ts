import assert from 'node:assert/strict';
import type { TransportAttributes } from '../../../component';
import { types, type Datatype } from '../../../index';
import type { Scenario } from '../scenario';
import { assertBytes, assertPattern, largeSize, MiB, pattern, protocolSizes, rejectsWith, throwsWith } from '../tools';

/** A layout of `size` bytes or a few more, with an independent account of where each packed byte lies. */
interface Arrangement {
  readonly layout: { type: Datatype; count: number; base: number };
  readonly length: number;
  placeOf(position: number): number;
}

/** Every arrangement's item divides this, and no fragment size does: fragments end in the middle of elements. */
const GRAIN = 24;

const ARRANGEMENTS: Record<string, (size: number) => Arrangement> = {
  contiguous: (size) => ({
    layout: { type: types.byte, count: size, base: 3 },
    length: size + 6,
    placeOf: (position) => position + 3,
  }),
  column: (size) => ({
    layout: {
      type: types.vector({ count: size / 8, blockLength: 1, stride: 2, of: types.float64 }),
      count: 1,
      base: 8,
    },
    length: 2 * size,
    placeOf: (position) => 8 + 2 * position - (position % 8),
  }),
  backwards: (size) => ({
    layout: { type: types.resized({ extent: -5, of: types.int32 }), count: size / 4, base: (size / 4) * 5 },
    length: (size / 4) * 5 + 4,
    placeOf: (position) => (size / 4 - Math.floor(position / 4)) * 5 + (position % 4),
  }),
  records: (size) => {
    const fields = [
      { offset: 8, of: types.float64 },
      { offset: 0, of: types.int32 },
    ];
    return {
      layout: { type: types.struct({ fields }), count: size / 12, base: 0 },
      length: (size / 12) * 16,
      placeOf: (position) => Math.floor(position / 12) * 16 + (((position % 12) + 8) % 16),
    };
  },
};

const wholeItems = (size: number): number => Math.ceil(size / GRAIN) * GRAIN;

/** Zeroed memory with the first `size` bytes of a pattern in their places. */
function arranged({ length, placeOf }: Arrangement, size: number): Uint8Array {
  const memory = new Uint8Array(length);
  const packed = pattern(size, 0);
  for (let position = 0; position < size; position++) memory[placeOf(position)] = packed[position];
  return memory;
}

const sizesFor = (attributes: TransportAttributes): number[] => protocolSizes(attributes).map(wholeItems);

const between = (from: string, to: string): Scenario => ({
  name: `strided: ${from} data arrives as ${to} data by every protocol, and the gaps stay untouched`,
  needs: { ranks: 1 },
  run: ({ world, attributes, pair }) =>
    pair(
      async ({ peer, meet }) => {
        for (const size of sizesFor(attributes)) {
          const source = ARRANGEMENTS[from](size);
          const data = arranged(source, size);
          const unexpected = world.send(data, { to: peer, ...source.layout });
          await meet();
          await unexpected;
          await meet();
          await world.send(data, { to: peer, ...source.layout });
        }
      },
      async ({ peer, meet }) => {
        for (const size of sizesFor(attributes)) {
          const target = ARRANGEMENTS[to](size);
          const [late, early] = [new Uint8Array(target.length), new Uint8Array(target.length)];
          await meet();
          assert.equal((await world.recv(late, { from: peer, ...target.layout })).bytes, size);
          await Promise.all([world.recv(early, { from: peer, ...target.layout }), meet()]);
          assertBytes(late, arranged(target, size), 'a receive posted after the send');
          assertBytes(early, late, 'a receive posted before the send');
        }
      },
    ),
});

export const STRIDED: Scenario[] = [
  between('column', 'contiguous'),
  between('contiguous', 'backwards'),
  between('records', 'column'),
  between('backwards', 'records'),
  {
    name: 'strided: a short message fills the start of a layout, up to the middle of an element',
    needs: { ranks: 1 },
    run: ({ world, attributes, pair }) =>
      pair(
        async ({ peer }) => {
          for (const size of sizesFor(attributes)) await world.send(pattern(size - 7, 0), { to: peer });
        },
        async ({ peer }) => {
          for (const size of sizesFor(attributes)) {
            const target = ARRANGEMENTS.records(size);
            const into = new Uint8Array(target.length);
            assert.equal((await world.recv(into, { from: peer, ...target.layout })).bytes, size - 7);
            assertBytes(into, arranged(target, size - 7));
          }
        },
      ),
  },
  {
    name: 'strided: a layout that leaves its buffer is refused, and neither sends nor takes a message',
    needs: { ranks: 1 },
    run({ world, pair }) {
      const source = ARRANGEMENTS.column(GRAIN);
      const tooShort = new Uint8Array(source.length - 1);
      return pair(
        async ({ peer }) => {
          await rejectsWith('OUT_OF_BOUNDS', world.send(tooShort, { to: peer, ...source.layout }));
          await world.send(arranged(source, GRAIN), { to: peer, ...source.layout });
        },
        async ({ peer }) => {
          await rejectsWith('OUT_OF_BOUNDS', world.recv(tooShort, { from: peer, ...source.layout }));
          assertBytes((await world.recvMessage({ from: peer })).data, pattern(GRAIN, 0));
        },
      );
    },
  },
  {
    name: 'strided: a transfer of many fragments between typed arrays makes no pointer query',
    needs: { ranks: 1 },
    async run({ runtime, world, attributes, pair }) {
      const size = wholeItems(largeSize(attributes));
      const source = ARRANGEMENTS.column(size);
      const before = runtime.stats().typerep_pointer_queries;
      await pair(
        ({ peer }) => world.send(arranged(source, size), { to: peer, ...source.layout }),
        async ({ peer }) => assertPattern((await world.recvMessage({ from: peer, maxBytes: size })).data, 0),
      );
      assert.equal(runtime.stats().typerep_pointer_queries - before, 0);
    },
  },
  {
    name: 'strided: a transfer of a hundred fragments from a device makes one pointer query',
    needs: { ranks: 1, accelerator: true },
    run({ runtime, world, attributes, pair }) {
      const size = wholeItems(Math.min(100 * attributes.maxFragment, 8 * MiB));
      return pair(
        async ({ peer }) => {
          const source = ARRANGEMENTS.column(size);
          const [data, tensor] = [arranged(source, size), runtime.allocDevice(source.length)];
          runtime.typerep.copy(data, tensor);
          const before = runtime.stats().typerep_pointer_queries;
          throwsWith('INVALID_ARGUMENT', () => runtime.typerep.copy(data, tensor, { h2h: true }));
          await world.send(tensor, { to: peer, ...source.layout });
          assert.equal(runtime.stats().typerep_pointer_queries - before, 1);
          runtime.free(tensor);
        },
        async ({ peer }) => assertPattern((await world.recvMessage({ from: peer, maxBytes: size })).data, 0),
      );
    },
  },
];
