import assert from 'node:assert/strict';
import type { Runtime } from '../../../index';
import type { Scenario, ScenarioContext } from '../scenario';
import { assertBytes, block, collectGarbage, die, fill, KiB, outcomeOf, pattern, range, rejectsWith } from '../tools';

const BOUNCE_LIMIT = 16 * KiB;
const LARGEST_PROBE = 256 * KiB;
const WAYS = ['mapped', 'unregistered', 'bounced', 'registered', 'emulated'];

async function waysTaken(runtime: Runtime, prefix: string, transfer: () => Promise<void>): Promise<string[]> {
  const before = runtime.stats();
  await transfer();
  const after = runtime.stats();
  return WAYS.filter((way) => (after[prefix + way] ?? 0) > (before[prefix + way] ?? 0));
}

function thresholds(direction: 'put' | 'get') {
  return async ({ runtime, world, transport, attributes }: ScenarioContext) => {
    const threshold = attributes[`${direction}LocalRegistrationThreshold`];
    const step = attributes[`${direction}Alignment`];
    const below = attributes.capabilities.includes('map') ? 'mapped' : 'unregistered';
    const edges = [threshold, threshold + BOUNCE_LIMIT].map((edge) => Math.floor(edge / step) * step);
    const sizes = [...edges.flatMap((edge) => [edge - step, edge, edge + step]), LARGEST_PROBE];
    const [window, buffer] = [await world.allocateWindow(LARGEST_PROBE), runtime.alloc(LARGEST_PROBE)];
    for (const size of sizes.filter((each) => each > 0 && each <= LARGEST_PROBE)) {
      const [data, peer] = [buffer.subarray(0, size), 1 - world.rank];
      const [source, target] = direction === 'put' ? [data, window.local] : [window.local, data];
      fill(source, size);
      await window.fence();
      const ways = await waysTaken(runtime, `transport_${transport}_${direction}s_`, () =>
        window[direction](data, { to: peer, from: peer }),
      );
      const expected = size <= threshold ? below : size <= threshold + BOUNCE_LIMIT ? 'bounced' : 'registered';
      assert.deepEqual(ways, [expected], `a ${direction} of ${size} bytes, with a threshold of ${threshold}: ${ways}`);
      await window.fence();
      assertBytes(target.subarray(0, size), pattern(size, size));
    }
    await window.close();
    runtime.free(buffer);
  };
}

const withoutThresholds = (transport: string) => ({
  [`transport_${transport}_put_local_registration_threshold`]: 0,
  [`transport_${transport}_get_local_registration_threshold`]: 0,
});

export const REGISTRATION: Scenario[] = [
  ...(['put', 'get'] as const).flatMap((direction) => [
    {
      name: `registration: a ${direction} registers nothing up to its threshold, then bounces, then uses the cache`,
      needs: { capabilities: [direction] },
      run: thresholds(direction),
    },
    {
      name: `registration: a ${direction} obeys a threshold that a parameter has lowered`,
      needs: { capabilities: [direction] },
      params: withoutThresholds,
      run: thresholds(direction),
    },
  ]),
  {
    name: 'registration: new buffers at old addresses carry their own bytes',
    needs: { capabilities: ['put', 'get'] },
    params: withoutThresholds,
    async run({ runtime, world, quick }) {
      const size = 64 * KiB;
      const peer = 1 - world.rank;
      const window = await world.allocateWindow(size);
      for (const seed of range(quick ? 6 : 24)) {
        const [data, into] = range(2).map(() => (seed % 4 < 2 ? new Uint8Array(size) : runtime.alloc(size)));
        await window.put(fill(data, seed), { to: peer });
        await window.get(into, { from: peer });
        assertBytes(into, pattern(size, seed));
        if (seed % 4 < 2) collectGarbage();
        else for (const buffer of [data, into]) runtime.free(buffer);
      }
      await window.close();
    },
  },
  {
    name: 'registration: a rank is killed under 10,000 queued puts, and the others carry on',
    needs: { ranks: 3 },
    departing: [2],
    async run({ world, meet, ms, quick, sleep }) {
      const windows = [await world.allocateWindow(64 * KiB), await world.createWindow(new Uint8Array(64 * KiB))];
      const data = pattern(64 * KiB, 1);
      for (const window of windows) await window.put(data, { to: (world.rank + 1) % 3 });
      await meet();
      if (world.rank === 2) {
        block(ms(100));
        die();
      }
      const outcomes = range(quick ? 500 : 10_000).map((n) => {
        const put = windows[n % 2].put(data.subarray(0, n % 500 < 2 ? data.length : 8), { to: 2 });
        return outcomeOf(put);
      });
      for (const outcome of new Set(await Promise.all(outcomes))) assert.match(outcome, /^(ok|PEER_LOST)$/);
      for (const window of windows) {
        while ((await outcomeOf(window.get(new Uint8Array(8), { from: 2 }))) === 'ok') await sleep(5);
        await rejectsWith('PEER_LOST', window.put(data, { to: 2 }));
        await rejectsWith('PEER_LOST', window.fetchAdd(1n, { at: 2 }));
        await meet();
        await window.put(pattern(KiB, 2), { to: 1 - world.rank });
        await meet();
        assertBytes(window.local.subarray(0, KiB), pattern(KiB, 2));
      }
      for (const window of windows) await rejectsWith('PEER_LOST', window.close());
    },
  },
];
