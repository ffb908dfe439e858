import assert from 'node:assert/strict';
import { types, type DeviceBuffer, type Runtime } from '../../../index';
import type { Scenario } from '../scenario';
import { assertBytes, largeSize, pattern, protocolSizes, range, rejectsWith } from '../tools';

type Bytes = DeviceBuffer | Uint8Array;

function upload(runtime: Runtime, data: Uint8Array): DeviceBuffer {
  const buffer = runtime.allocDevice(data.length);
  runtime.typerep.copy(data, buffer);
  return buffer;
}

function download(runtime: Runtime, buffer: Bytes): Uint8Array {
  const data = new Uint8Array(buffer.byteLength);
  runtime.typerep.copy(buffer, data);
  return data;
}

const needs = { ranks: 1, accelerator: true };

export const DEVICES: Scenario[] = [
  {
    name: 'devices: messages of every protocol go to, from and between device buffers',
    needs,
    async run({ runtime, world, attributes, pair }) {
      const legs = ['h2d', 'd2h', 'd2d'];
      const cases = [0, ...protocolSizes(attributes)].flatMap((size) => legs.map((leg) => ({ size, leg })));
      await pair(
        async ({ peer }) => {
          for (const { size, leg } of cases) {
            const data = pattern(size, size);
            await world.send(leg.startsWith('d') ? upload(runtime, data) : data, { to: peer });
          }
        },
        async () => {
          for (const { size, leg } of cases) {
            const into = leg.endsWith('d') ? runtime.allocDevice(size) : new Uint8Array(size);
            assert.equal((await world.recv(into)).bytes, size);
            assertBytes(download(runtime, into), pattern(size, size), `${size} bytes ${leg}`);
          }
        },
      );
    },
  },
  {
    name: 'devices: many strided receives at once fill one buffer and keep its gaps',
    needs,
    async run({ runtime, world, attributes, pair }) {
      const [columns, width] = [12, 16];
      const rows = Math.min(attributes.maxFragment, 4096);
      const regular = types.vector({ count: rows, blockLength: 1, stride: width, of: types.float64 });
      const displacements = range(rows).map((row) => ((row * 7919) % rows) * width);
      const irregular = types.indexedBlock({ blockLength: 1, displacements, of: types.float64 });
      const layoutOf = (column: number) => ({ type: column % 2 ? regular : irregular, base: 8 * column });
      const [data, expected] = [pattern(8 * rows * width, 1), pattern(8 * rows * width, 2)];
      await pair(
        ({ peer }) => {
          const source = upload(runtime, data);
          return Promise.all(range(columns).map((tag) => world.send(source, { to: peer, tag, ...layoutOf(tag) })));
        },
        async () => {
          const into = upload(runtime, expected);
          await Promise.all(range(columns).map((tag) => world.recv(into, { tag, ...layoutOf(tag) })));
          for (const column of range(columns)) runtime.typerep.copy(data, expected, layoutOf(column));
          assertBytes(download(runtime, into), expected);
        },
      );
    },
  },
  {
    name: 'devices: a batch sends what its buffers hold each time that it is started',
    needs: { accelerator: true },
    async run({ runtime, world, attributes }) {
      const peer = 1 - world.rank;
      const size = 16 * Math.ceil(largeSize(attributes) / 8);
      const type = types.vector({ count: size / 16, blockLength: 8, stride: 16, of: types.byte });
      for (const layout of [{ count: 8 }, {}, { type }]) {
        const [data, into, expected] = [runtime.allocDevice(size), runtime.allocDevice(size), new Uint8Array(size)];
        const batch = world.batch([
          { recv: into, from: peer, ...layout },
          { send: data, to: peer, ...layout },
        ]);
        for (const step of [0, 2]) {
          runtime.typerep.copy(pattern(size, step + world.rank), data);
          batch.start();
          await batch.wait();
          runtime.typerep.copy(pattern(size, step + peer), expected, layout);
          assertBytes(download(runtime, into), expected);
        }
      }
    },
  },
  {
    name: 'devices: a receive that is too short, or whose buffer is freed, fails alone',
    needs,
    async run({ runtime, world, attributes, pair }) {
      const size = largeSize(attributes);
      await pair(
        async ({ peer, meet }) => {
          await meet();
          for (const tag of range(3)) await world.send(upload(runtime, pattern(size, tag)), { to: peer, tag });
        },
        async ({ meet }) => {
          const [freed, into] = [runtime.allocDevice(size), runtime.allocDevice(size)];
          const doomed = rejectsWith('INVALID_ARGUMENT', world.recv(freed, { tag: 0 }));
          runtime.free(freed);
          await meet();
          await doomed;
          await rejectsWith('INVALID_ARGUMENT', world.recv(freed));
          await rejectsWith('TRUNCATED', world.recv(into.subarray(0, size - 1), { tag: 1 }));
          assertBytes(download(runtime, into), pattern(size, 1).fill(0, -1));
          await world.recv(into, { tag: 2 });
          assertBytes(download(runtime, into), pattern(size, 2));
        },
      );
    },
  },
  {
    name: 'devices: put, get and atomics reach a window in device memory, and take device buffers',
    needs: { accelerator: true },
    async run({ runtime, world, attributes }) {
      const size = 8 * largeSize(attributes);
      const peer = 1 - world.rank;
      const type = types.vector({ count: 100, blockLength: 3, stride: 7, of: types.byte });
      for (const local of [runtime.allocDevice(size), new Uint8Array(size)]) {
        const window = await world.createWindow(local);
        const expectedAt = (rank: number) => {
          const bytes = pattern(size, rank).fill(0, 0, 8).fill(5, 0, 1);
          runtime.typerep.unpack(pattern(type.size, 9), bytes, { type, base: 11 });
          return bytes;
        };
        await window.put(upload(runtime, pattern(size, peer)).subarray(8), { to: peer, offset: 8 });
        await window.put(upload(runtime, pattern(type.size, 9)), { to: peer, offset: 11, targetType: type });
        assert.equal(await window.fetchAdd(5n, { at: peer, offset: 0 }), 0n);
        await window.fence();
        assertBytes(download(runtime, local), expectedAt(world.rank), 'the window');
        const into = runtime.allocDevice(size);
        await window.get(into, { from: peer, offset: 0 });
        assertBytes(download(runtime, into), expectedAt(peer), 'what was got');
        await window.close();
      }
    },
  },
  {
    name: 'devices: collectives give the same results in device buffers as in host memory',
    needs: { ranks: 3, accelerator: true },
    async run({ runtime, world, attributes }) {
      const sum = { op: 'sum', type: types.int32 } as const;
      const collectives: Record<string, (all: Bytes, other: Bytes, block: Bytes) => Promise<unknown>> = {
        broadcast: (all) => world.broadcast(all, { root: 1 }),
        reduce: (all, into) => world.reduce(all, { ...sum, into, root: 2 }),
        allreduce: (all) => world.allreduce(all, sum),
        gather: (all, _, block) => world.gather(block, { into: all, root: 1 }),
        allgather: (all, _, block) => world.allgather(block, { into: all }),
        scatter: (all, _, block) => world.scatter(all, { into: block, root: 1 }),
        alltoall: (all, into) => world.alltoall(all, { into }),
      };
      for (const size of [8, 4 * largeSize(attributes)]) {
        for (const [name, call] of Object.entries(collectives)) {
          const onHost = [world.size, world.size, 1].map((blocks, i) => pattern(blocks * size, 3 * world.rank + i));
          const onDevice = onHost.map((data) => upload(runtime, data));
          for (const [all, other, block] of [onHost, onDevice]) await call(all, other, block);
          onDevice.forEach((buffer, i) => assertBytes(download(runtime, buffer), onHost[i], `${name} of ${size}`));
          for (const buffer of onDevice) runtime.free(buffer);
        }
      }
    },
  },
];
