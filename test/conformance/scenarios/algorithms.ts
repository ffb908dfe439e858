import assert from 'node:assert/strict';
import { COLLECTIVE_KINDS } from '../../../framework/contracts/collectives';
import type { Scenario } from '../scenario';
import { checkAgainstSerialModel } from '../serial-model';
import { range } from '../tools';

/** Names the collectives component under test. */
export const COMPONENT_VARIABLE = 'RANKWIRE_CONFORM_COLLECTIVES';

const RANKS = 9;
/** Empty, within a cache line, and on either side of the built-in thresholds and chunks. */
const LENGTHS = [0, 3, 37, 1500, 40_001];

/** For a collectives component only. */
export const ALGORITHMS: readonly Scenario[] = [
  {
    name: 'collectives: the component under test serves some call',
    needs: { ranks: RANKS },
    async run({ world }) {
      await world.barrier();
      const servers = COLLECTIVE_KINDS.flatMap((kind) =>
        LENGTHS.map((length) => world.algorithmFor(kind, { bytes: 4 * length }).component),
      );
      assert.ok(
        servers.includes(process.env[COMPONENT_VARIABLE]!),
        `it offers nothing to ${RANKS} ranks as placed here`,
      );
    },
  },
  {
    name: `collectives: 1 to ${RANKS} ranks get the serial results`,
    needs: { ranks: RANKS },
    timeout: 120_000,
    async run({ world, attributes, quick }) {
      const mayBlock = !attributes.capabilities.includes('eventLoop');
      for (const size of range(RANKS + 1).slice(1)) {
        using group = world.strided({ start: RANKS - size, size });
        if (group === null) continue;
        const takesLongest = size === 2 || size === 3 || (size === 6 && !quick);
        for (const [index, length] of LENGTHS.slice(0, takesLongest ? undefined : -1).entries())
          await checkAgainstSerialModel(group, length, mayBlock && (size + index) % 2 === 0);
      }
    },
  },
];
