import { init, RankwireError, types, type Connection, type Status } from 'rankwire';
import { defineComponent, MEMORY } from 'rankwire/component';
import type { ConformanceOptions } from 'rankwire/conformance';

const unused = defineComponent({
  framework: 'mrcache',
  name: 'unused',
  needs: { memory: MEMORY },
  open({ memory }) {
    throw new RankwireError('UNAVAILABLE', `the heap is descriptor ${memory.heap.fd.toFixed()}`);
  },
});

await using runtime = await init({ components: [unused] });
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

export async function service(connection: Connection): Promise<unknown[]> {
  await connection.dup().send(theirs);
  await (await connection.allocateWindow(8)).put(theirs);
  const { data } = await connection.recvMessage();
  using frame = await connection.recvMessage({ borrow: true });
  return [data, frame.data].flatMap((bytes) => [
    new Response(bytes),
    new Blob([bytes]),
    crypto.subtle.digest('SHA-256', bytes),
  ]);
}

export function mistakes(): void {
  // @ts-expect-error A send needs a destination.
  void world.send(theirs, {});
  // @ts-expect-error A string is not a buffer.
  void world.send('text', { to: 0 });
}
