import { MIB, sizeName, type BenchCase } from './workbench';

function put(bytes: number): BenchCase {
  return {
    name: `put-${sizeName(bytes)}`,
    bytes,
    blocks: true,
    async prepare(bench) {
      const { rank } = bench.world;
      const window = await bench.world.allocateWindow(MIB);
      const source = bench.source.subarray(0, bytes);
      return {
        run(repeats) {
          if (rank === 0) for (let i = 0; i < repeats; i++) window.putSync(source, { to: 1, offset: 0 });
        },
        async verify() {
          await window.fence();
          const arrived = rank === 0 || bench.isFromPeer((window.local as Uint8Array).subarray(0, bytes));
          await window.close();
          return arrived;
        },
      };
    },
  };
}

const fetchAdd: BenchCase = {
  name: 'fetch-add',
  blocks: true,
  async prepare({ world }) {
    const window = await world.allocateWindow(MIB);
    let added = 0;
    return {
      run(repeats) {
        added += repeats;
        if (world.rank === 0) for (let i = 0; i < repeats; i++) window.fetchAddSync(1n, { at: 1, offset: 0 });
      },
      async verify() {
        await window.fence();
        const total = await window.fetchAdd(0n, { at: 1, offset: 0 });
        await window.close();
        return total === BigInt(added);
      },
    };
  },
};

export const WINDOW_CASES: readonly BenchCase[] = [put(8), put(MIB), fetchAdd];
