import { Access } from '../../framework/contracts/mrcache';
import type { OpenWindow, WindowSource } from '../../framework/contracts/onesided';
import type { Group, OpenTransport } from '../../framework/contracts/peers';
import type { Steps } from '../../framework/contracts/progress';
import type { Capability } from '../../framework/contracts/transport';
import { asRankwireError, type RankwireError } from '../../framework/errors';
import { waitFor } from '../../framework/progress/procedure';
import { Barriers } from './barriers';
import { LocalPart } from './local-part';
import type { Shared } from './shared';
import { readSummary, type PartSummary, type Refusal } from './summary';
import { MemberWindow } from './window';

const ONE_SIDED: readonly Capability[] = ['put', 'get', 'map', 'atomic32', 'atomic64'];

export function* createWindow(shared: Shared, group: Group, source: () => WindowSource): Steps<OpenWindow> {
  const transports = group.namespace.stateOf(shared, group.name, () => transportsOf(group));
  const barriers = group.namespace.stateOf(Barriers, group.name, () => new Barriers(shared.collectives, group));
  barriers.retain();
  let part: LocalPart | undefined;
  let failure: RankwireError | undefined;
  let mine: PartSummary | Refusal;
  try {
    part = new LocalPart(shared, group.namespace, source());
    mine = expose(shared, part, transports);
  } catch (thrown) {
    failure = asRankwireError(thrown, 'COMPONENT_FAILED', 'onesided');
    mine = { code: failure.code, message: failure.message };
  }
  const withdraw = () => part?.withdraw();
  group.namespace.cleanups.add(withdraw);
  try {
    const all = yield* exchange(shared, group, barriers, mine);
    if (failure) throw failure;
    group.namespace.checkOpen();
    return new MemberWindow(shared, group, part!, all.map(readSummary), barriers);
  } catch (thrown) {
    part?.free();
    barriers.free();
    throw failure ?? thrown;
  } finally {
    group.namespace.cleanups.delete(withdraw);
  }
}

/** Other members may have succeeded where this one fails, and would wait for it in the window's first fence. */
function* exchange(shared: Shared, group: Group, barriers: Barriers, mine: PartSummary | Refusal): Steps<Uint8Array[]> {
  try {
    return yield* waitFor(shared.collectives.of(group).exchange(Buffer.from(JSON.stringify(mine))));
  } catch (thrown) {
    if (!group.namespace.closed && !group.namespace.endedBy) barriers.abandon(thrown as RankwireError);
    throw thrown;
  }
}

/** The transports by which the others reach this member, found without connecting to them. */
function transportsOf(group: Group): OpenTransport[] {
  const transports = new Set<OpenTransport>();
  for (let rank = 0; rank < group.size; rank++) {
    try {
      if (rank !== group.rank) transports.add(group.transportAt(rank));
    } catch {
      // A member that cannot be reached cannot reach this one either, and is told so if it tries.
    }
  }
  return [...transports];
}

function expose(shared: Shared, part: LocalPart, transports: readonly OpenTransport[]): PartSummary {
  const { id, size, readOnly, region, exposures } = part;
  let nicWidths = shared.nicAtomics && transports.length === 1 ? nicWidthsOf(transports[0]) : 0;
  const takesAtomics = region !== null && !readOnly;
  if (takesAtomics && (part.bytes === null || region.address % 8 !== 0)) nicWidths = 0;
  const writing = Access.LocalWrite | Access.RemoteWrite | (nicWidths > 0 ? Access.RemoteAtomic : 0);
  for (const transport of transports) {
    if (region === null || !ONE_SIDED.some((needed) => transport.attributes.capabilities.includes(needed))) continue;
    const exposure = shared.rma.exposeExactly(transport, region, Access.RemoteRead | (readOnly ? 0 : writing));
    if (exposure) part.addExposure(transport, exposure);
  }
  if (takesAtomics && exposures.size === 0) nicWidths = 0;
  const descriptors = [...exposures].map(
    ([name, { descriptor }]) => [name, Buffer.from(descriptor).toString('base64')] as const,
  );
  return { id, size, readOnly, nicWidths, descriptors };
}

function nicWidthsOf({ attributes: { capabilities } }: OpenTransport): number {
  if (capabilities.includes('map')) return 0;
  return (capabilities.includes('atomic32') ? 4 : 0) + (capabilities.includes('atomic64') ? 8 : 0);
}
