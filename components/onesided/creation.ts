import { Access } from '../../framework/contracts/mrcache';
import type { OpenWindow, WindowSource } from '../../framework/contracts/onesided';
import type { Capability } from '../../framework/contracts/transport';
import { asRankwireError, type RankwireError } from '../../framework/errors';
import type { Group } from '../../framework/peers/group';
import type { OpenTransport } from '../../framework/peers/open-transport';
import { waitFor, type Steps } from '../../framework/progress/procedure';
import { Barriers } from './barriers';
import { LocalPart } from './local-part';
import { readSummary, type PartSummary, type Refusal } from './summary';
import type { Toolkit } from './toolkit';
import { MemberWindow } from './window';

const ONE_SIDED: readonly Capability[] = ['put', 'get', 'map', 'atomic32', 'atomic64'];

export function* createWindow(toolkit: Toolkit, group: Group, source: () => WindowSource): Steps<OpenWindow> {
  const { transports, barriers } = group.scope.stateOf(toolkit, group.name, () => ({
    transports: transportsOf(group),
    barriers: new Barriers(toolkit.collectives, group),
  }));
  let part: LocalPart | undefined;
  let failure: RankwireError | undefined;
  let mine: PartSummary | Refusal;
  try {
    part = new LocalPart(toolkit, group.scope, source());
    mine = expose(toolkit, part, transports);
  } catch (thrown) {
    failure = asRankwireError(thrown, 'COMPONENT_FAILED', 'onesided');
    mine = { code: failure.code, message: failure.message };
  }
  const withdraw = () => part?.withdraw();
  group.scope.cleanups.add(withdraw);
  try {
    const all = yield* waitFor(toolkit.collectives.of(group).exchange(Buffer.from(JSON.stringify(mine))));
    if (failure) throw failure;
    group.scope.checkOpen();
    return new MemberWindow(toolkit, group, part!, all.map(readSummary), barriers);
  } catch (thrown) {
    part?.free();
    throw failure ?? thrown;
  } finally {
    group.scope.cleanups.delete(withdraw);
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

function expose(toolkit: Toolkit, part: LocalPart, transports: readonly OpenTransport[]): PartSummary {
  const { id, size, readOnly, region, exposures } = part;
  let cardWidths = toolkit.cardAtomics && transports.length === 1 ? cardWidthsOf(transports[0]) : 0;
  const takesAtomics = region !== null && !readOnly;
  if (takesAtomics && (part.bytes === null || region.address % 8 !== 0)) cardWidths = 0;
  const writing = Access.LocalWrite | Access.RemoteWrite | (cardWidths > 0 ? Access.RemoteAtomic : 0);
  for (const transport of transports) {
    if (region === null || !ONE_SIDED.some((needed) => transport.attributes.capabilities.includes(needed))) continue;
    const exposure = toolkit.rma.exposeExactly(transport, region, Access.RemoteRead | (readOnly ? 0 : writing));
    if (exposure) exposures.set(transport.name, exposure);
  }
  if (takesAtomics && exposures.size === 0) cardWidths = 0;
  const descriptors = [...exposures].map(
    ([name, { descriptor }]) => [name, Buffer.from(descriptor).toString('base64')] as const,
  );
  return { id, size, readOnly, cardWidths, descriptors };
}

function cardWidthsOf({ attributes: { capabilities } }: OpenTransport): number {
  if (capabilities.includes('map')) return 0;
  return (capabilities.includes('atomic32') ? 4 : 0) + (capabilities.includes('atomic64') ? 8 : 0);
}
