import { init, RankwireError, types, type Status } from 'rankwire';
import type { ConformanceOptions } from 'rankwire/conformance';

await using runtime = await init();
const { world } = runtime;
const next = (world.rank + 1) % world.size;
const theirs = new Float64Array(1);
const sent = world.send(Float64Array.of(world.rank + 1), { to: next, type: types.float64, count: 1 });
const status: Status = await world.recv(theirs);
await sent;
if (status.bytes !== 8) throw new RankwireError('MISMATCH', `${status.bytes} bytes arrived`);
const { name, mrcache } = world.transportTo(next);
const { transport }: ConformanceOptions = { transport: name };
console.log(`rank ${world.rank} got ${theirs[0]} by ${transport} with ${mrcache}`);

export function mistakes(): void {
  // @ts-expect-error A send needs a destination.
  void world.send(theirs, {});
  // @ts-expect-error A string is not a buffer.
  void world.send('text', { to: 0 });
}
